package doctor

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-run/paddock/adapters"
	"github.com/paddock-run/paddock/container/discover"
	"github.com/paddock-run/paddock/engine"
	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/request"
)

const echoProgram = "paddock-echo"

func (e *exam) onCluster() bool { return e.Runtime == "kubernetes" }

// checkCluster reports whether a pod is worth trying. With a right missing, one might be left behind.
func (e *exam) checkCluster(ctx context.Context) bool {
	e.info.Name, e.info.Arch = e.Runtime, cmp.Or(e.Kubernetes.NodeSelector["kubernetes.io/arch"], e.info.Arch)
	allowed := e.reviewCluster(ctx)
	return e.checkImages() && allowed
}

func (e *exam) reviewCluster(ctx context.Context) bool {
	var err error
	if e.endpoint, err = discover.Cluster(e.Kubernetes.Context, e.Kubernetes.Namespace, os.Getenv); err != nil {
		return e.fault("engine", err.Error(), Fix{}) // which says the fix
	}
	ctx, cancel := context.WithTimeout(ctx, connectTime)
	defer cancel()
	checks, err := engine.ReviewCluster(ctx, e.endpoint)
	if err != nil {
		return e.fault("engine", err.Error(), Fix{
			[]string{e.kubectl("get pods")},
			"Fix what that reports, such as the network or a login that has expired. --kube-context picks another cluster.",
		})
	}
	var rights, others []request.Check
	for _, check := range checks {
		switch {
		case check.Name == "cluster":
			e.ok("engine", check.Detail)
		case strings.Contains(check.Name, " "): // a verb and a resource
			rights = append(rights, check)
		default:
			others = append(others, check)
		}
	}
	passed := e.judgeRights(rights)
	for _, check := range others {
		switch {
		case check.OK:
			e.ok(check.Name, check.Detail)
		case slices.ContainsFunc(rights, func(right request.Check) bool { return !right.OK }):
			e.skip(check.Name, "it needs those rights")
		default:
			passed = e.fault(check.Name, check.Detail, Fix{}) // whose detail has the fix
		}
	}
	return passed
}

// judgeRights makes one finding of them all, since one role fixes most.
func (e *exam) judgeRights(rights []request.Check) bool {
	var held, missing, fixes []string
	for _, right := range rights {
		if right.OK {
			held = append(held, right.Name)
			continue
		}
		missing = append(missing, right.Name)
		if fix := strings.TrimPrefix(right.Detail, "not allowed: "); !slices.Contains(fixes, fix) {
			fixes = append(fixes, fix)
		}
	}
	if len(missing) > 0 {
		return e.fault("rights", "missing: "+strings.Join(missing, ", "), Fix{Advice: "To get them, " + strings.Join(fixes, "; ") + "."})
	}
	return e.ok("rights", strings.Join(held, ", "))
}

func (e *exam) checkImages() bool {
	switch initImage := e.Kubernetes.InitImage; {
	case e.Registry != "" && initImage != "":
		return e.ok("images", "from "+e.Registry+", and the init's is "+initImage)
	case e.Registry != "":
		return e.ok("images", "from "+e.Registry)
	case initImage != "":
		e.note("images", "the init's is "+initImage+". No registry is set, so each run needs --image")
		return true
	}
	return e.fault("images", "no registry or init image is set, and a cluster builds nothing", Fix{
		[]string{"paddock adapters build --push --registry REGISTRY echo"},
		"REGISTRY is one that the nodes can pull from. Then give --registry here and to each run, or set registry in your settings file.",
	})
}

// fitToCluster changes the trial so that it can run in a pod.
func (e *exam) fitToCluster(req *request.Request) {
	req.CPUs, req.Pids = 0.25, 0 // a busy node may not have a whole CPU to reserve
	if e.Registry != "" {
		return
	}
	// With no registry there is no image of echo, so its program is mounted into the image of init.
	program := filepath.Join(e.Config.HelperDir, "linux_"+e.info.Arch, echoProgram)
	if !exists(program) {
		program = filepath.Join(e.Config.HelperDir, echoProgram)
	}
	req.Image, req.Env = e.Kubernetes.InitImage, map[string]string{"PATH": "/doctor"}
	req.Mounts = []request.Mount{{Source: program, Target: "/doctor/" + echoProgram}}
}

// kubectl spells a command for the context and the namespace that were examined.
func (e *exam) kubectl(arguments string) string {
	command := "kubectl"
	if e.endpoint.Context != "" {
		command += " --context " + adapters.ShellQuote(e.endpoint.Context)
	}
	if e.endpoint.Namespace != "" {
		command += " --namespace " + adapters.ShellQuote(e.endpoint.Namespace)
	}
	return command + " " + arguments
}

// podFix returns the fix for the reason that the trial failed.
func (e *exam) podFix(reason event.Reason) Fix {
	switch reason {
	case event.ReasonImage:
		const secret = "If the nodes need a login to pull, name its secret with --pull-secret."
		if e.Registry == "" {
			return Fix{Advice: "Check the name of the init image. " + secret}
		}
		return Fix{[]string{"paddock adapters build --push --registry " + adapters.ShellQuote(e.Registry) + " echo"}, "Each release of paddock needs its own push. " + secret}
	case event.ReasonUnschedulable:
		return Fix{[]string{e.kubectl("describe nodes")}, "Fit --node-selector and --toleration to a node that has room, or raise --schedule-timeout while one is added."}
	case event.ReasonClusterQuota:
		return Fix{[]string{e.kubectl("describe resourcequota,limitrange")}, "Have the quota raised, lower --pod-storage, or use another --namespace."}
	case event.ReasonIsolation:
		return Fix{Advice: "Use a namespace that admits an init container with NET_ADMIN, or a network plugin that enforces NetworkPolicy."}
	}
	return Fix{
		[]string{e.kubectl("get events --sort-by=.lastTimestamp")},
		"That says what became of a pod that was made. For one that was refused, check --runtime-class and the namespace's admission rules.",
	}
}
