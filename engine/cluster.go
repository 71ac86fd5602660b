package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/container/kubernetes"
	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/images"
	"github.com/paddock-run/paddock/internal/link"
)

const (
	runtimeKubernetes = "kubernetes"
	initImageName     = "paddock-init"
	archLabel         = "kubernetes.io/arch"

	defaultScheduleTimeout = 2 * time.Minute
	// defaultStorageBytes is a pod's room for the checkout, beyond what --disk allows it to grow.
	defaultStorageBytes = 10 << 30
	// maxImageVariables bounds what init can claim of the image's environment.
	maxImageVariables = 1000
)

func (p *plan) onCluster() bool {
	return p.Runtime == runtimeKubernetes || !p.onHost() && p.Caller.Engine.Runtime == runtimeKubernetes
}

func (p *plan) planCluster() error {
	if !p.onCluster() {
		p.noteUnusedCluster()
		return nil
	}
	const publish = "put it in a registry with `paddock adapters build --push --registry REGISTRY %s`, and give the same --registry here"
	switch k := p.Kubernetes; {
	case p.Caller.Engine.Runtime != "" && p.Caller.Engine.Runtime != runtimeKubernetes:
		return fmt.Errorf("the runtime is kubernetes and caller.engine is %s: leave one out", p.Caller.Engine.Runtime)
	case k.Isolation != "" && k.Isolation != container.IsolateInterface && k.Isolation != container.IsolatePolicy:
		return fmt.Errorf("--isolation is %q: use interface or policy, or leave it out", k.Isolation)
	case k.StorageBytes < 0 || k.ScheduleTimeout < 0:
		return errors.New("--pod-storage and --schedule-timeout cannot be negative: leave them out for the defaults")
	case k.RuntimeClass != "" && p.OCIRuntime != "" && k.RuntimeClass != p.OCIRuntime:
		return errors.New("on a cluster --oci-runtime names the runtime class: leave out that, or --runtime-class")
	case p.Registry == "" && p.Image == "":
		return fmt.Errorf("a cluster cannot build the image: "+publish, p.adapter.ID)
	case p.Registry == "" && k.InitImage == "":
		return fmt.Errorf("a pod needs the image of paddock-init: "+publish+", or name it with --init-image", p.adapter.ID)
	}
	return nil
}

// noteUnusedCluster keeps a run that was meant for a cluster from quietly starting somewhere less isolated.
// It refuses nothing, since a caller may keep its cluster settings while it runs elsewhere.
func (p *plan) noteUnusedCluster() {
	k := p.Kubernetes
	var unused []string
	for name, given := range map[string]bool{
		"context": k.Context != "", "namespace": k.Namespace != "", "runtime_class": k.RuntimeClass != "",
		"node_selector": len(k.NodeSelector) > 0, "tolerations": len(k.Tolerations) > 0, "isolation": k.Isolation != "", "storage_bytes": k.StorageBytes != 0,
	} {
		if given {
			unused = append(unused, "kubernetes."+name)
		}
	}
	if slices.Sort(unused); len(unused) > 0 {
		p.note(`this run is not on a cluster, so it goes without %s: set runtime to "kubernetes" to run it there`, strings.Join(unused, ", "))
	}
}

// arch is that of the machine on which the sandbox runs.
func (r *run) arch() string {
	if r.onCluster() {
		return r.nodeArch()
	}
	return r.backend.Info().Arch
}

func (p *plan) nodeArch() string { return cmp.Or(p.Kubernetes.NodeSelector[archLabel], runtime.GOARCH) }

// podImage is a name, and the node finds out what it stands for.
func (p *plan) podImage() (string, error) {
	if p.Image != "" {
		return p.Image, nil
	}
	return images.Published(p.Registry, p.adapter.ID, p.nodeArch(), p.adapter.recipe)
}

func (r *run) addPod(spec *container.Spec, initFile string) (err error) {
	k := r.Kubernetes
	if k.InitImage != "" {
		k.InitImage, err = images.Normalize(k.InitImage)
	} else {
		k.InitImage, err = r.publishedInit(initFile)
	}
	if err != nil {
		return failed(event.ReasonImage, err)
	}
	spec.OCIRuntime = cmp.Or(k.RuntimeClass, r.OCIRuntime)
	spec.Lifetime = prepareTimeout + min(time.Duration(r.Timeout), 365*24*time.Hour) + time.Duration(r.Grace) + lastPullTimeout
	spec.Report = func(detail string) { r.emit(event.FromPaddock, &event.Progress{Phase: "sandbox", Detail: detail}) }
	spec.Pod = container.Pod{
		InitImage: k.InitImage, NodeSelector: k.NodeSelector, Tolerations: k.Tolerations, PullSecrets: k.PullSecrets,
		StorageBytes: cmp.Or(k.StorageBytes, defaultStorageBytes+r.DiskBytes), Isolation: k.Isolation,
		ScheduleTimeout: cmp.Or(time.Duration(k.ScheduleTimeout), defaultScheduleTimeout),
	}
	return nil
}

func (p *plan) publishedInit(initFile string) (string, error) {
	recipe, err := images.InitRecipe(initFile)
	if err != nil {
		return "", err
	}
	return images.Published(p.Registry, initImageName, p.nodeArch(), recipe)
}

// learnImage takes from a pod what an engine would have said of its image.
func (r *run) learnImage(pod container.Placed) error {
	r.image.ID = pod.ImageID()
	stream, err := r.link.Open(link.Header{Kind: link.KindEnviron})
	if err != nil {
		return err
	}
	defer stream.Close()
	for range maxImageVariables {
		var entry string
		if err := stream.Receive(&entry); err != nil || entry == "" {
			return err
		}
		if !strings.HasPrefix(entry, "HOSTNAME=") { // which the node adds
			r.image.Env = append(r.image.Env, entry)
		}
	}
	return failed(event.ReasonImage, fmt.Errorf("the image sets %d variables or more: build it with fewer", maxImageVariables))
}

// blameCluster gives a reason of its own to what a cluster did, and leaves any other error as it is.
func blameCluster(err error) error {
	for cause, reason := range map[error]event.Reason{
		container.ErrUnschedulable: event.ReasonUnschedulable,
		container.ErrQuota:         event.ReasonClusterQuota,
		container.ErrPull:          event.ReasonImage,
		container.ErrNotIsolated:   event.ReasonIsolation,
		container.ErrEvicted:       event.ReasonEvicted,
		container.ErrDeleted:       event.ReasonPodDeleted,
	} {
		if errors.Is(err, cause) {
			return failed(reason, err)
		}
	}
	return err
}

// ReviewCluster says what a cluster lets the caller do, without making a pod.
func ReviewCluster(ctx context.Context, endpoint container.Endpoint) (checks []request.Check, err error) {
	cluster, err := kubernetes.Connect(ctx, endpoint)
	if err != nil {
		return nil, err
	}
	for _, finding := range cluster.Review(ctx) {
		checks = append(checks, request.Check{Name: finding.Name, OK: finding.OK, Detail: finding.Detail})
	}
	return checks, cluster.Close()
}
