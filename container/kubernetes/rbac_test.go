package kubernetes

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	clientconfig "k8s.io/client-go/tools/clientcmd/api"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/internal/testrig"
)

// asPaddock applies the manifests, less some permissions, and connects with the service account's token.
func (r rig) asPaddock(without ...permission) rig {
	r.Apply(manifest(r.t, "role.yaml") + "---\n" + manifest(r.t, "policy-role.yaml"))
	for _, p := range without {
		role, rule := "paddock", 0
		if p.group != "" {
			role = "paddock-policy"
		} else if p.subresource != "" {
			rule = 1
		}
		verbs := strings.Fields(r.Kubectl("get", "role", role, "-o", fmt.Sprintf("jsonpath={.rules[%d].verbs[*]}", rule)))
		r.Kubectl("patch", "role", role, "--type=json", "--patch",
			fmt.Sprintf(`[{"op": "replace", "path": "/rules/%d/verbs/%d", "value": "none"}]`, rule, slices.Index(verbs, p.verb)))
	}
	token := r.Kubectl("create", "token", "paddock")
	r.Runtime = connect(r.t, r.edited(func(_ *clientconfig.Cluster, user *clientconfig.AuthInfo) {
		*user = clientconfig.AuthInfo{Token: token}
	}))
	r.eventually("the Roles take effect", func() bool {
		return !slices.ContainsFunc(slices.Concat(podPermissions, policyPermissions), func(p permission) bool {
			return r.reviewPermission(r.context(), p).OK == slices.Contains(without, p)
		})
	})
	return r
}

func failedFindings(r rig) (names []string) {
	for _, finding := range r.Review(r.context()) {
		if !finding.OK {
			names = append(names, finding.Name)
		}
	}
	return names
}

func TestTheRolesGrantWhatIsListedAndThatIsEnough(t *testing.T) {
	admin := newRig(t)
	admin.Apply(strings.Replace(manifest(t, "namespace.yaml"), "name: paddock", "name: "+admin.Name, 1))
	r := admin.asPaddock()
	granted := admin.Kubectl("get", "role", "-o", "jsonpath={.items[*].rules[*].verbs[*]}")
	if len(strings.Fields(granted)) != len(podPermissions)+len(policyPermissions) {
		t.Errorf("the Roles grant %s", granted)
	}
	findings := r.Review(r.context())
	if last := findings[len(findings)-1]; failedFindings(r) != nil || !strings.HasPrefix(last.Detail, "policy") || len(admin.left()) > 0 {
		t.Errorf("got %+v", findings)
	}
	admin.enforce(ingress, egress)
	c := r.start(r.spec("cat"))
	echoes(t, c, "enough")
	must(t, c.Remove(r.context()))
}

func TestEachPermissionIsNeeded(t *testing.T) {
	testrig.Cluster(t)
	t.Parallel()
	for _, p := range slices.Concat(podPermissions, policyPermissions) {
		if p.subresource != "" {
			continue // see TestExecOverEitherProtocol
		}
		t.Run(p.String(), func(t *testing.T) {
			r := newRig(t).asPaddock(p)
			spec, file := r.spec("cat"), "/role.yaml"
			if p.group != "" {
				spec.Pod.Isolation, file = container.IsolatePolicy, "/policy-role.yaml"
			} else if failed := failedFindings(r); !slices.Contains(failed, p.String()) {
				t.Errorf("the review fails only %q", failed)
			}
			var err error
			if p.String() == "list pods" {
				_, err = r.RemoveContainer(r.context(), spec.Name)
			} else if c, startErr := r.Start(r.context(), spec); startErr == nil {
				err = c.Remove(r.context())
			} else {
				err = startErr
			}
			wantError(t, err, container.ErrUnavailable, "cannot "+p.verb, file)
		})
	}
}

// Refusing one verb refuses one protocol, which is how each is reached here.
func TestExecOverEitherProtocol(t *testing.T) {
	testrig.Cluster(t)
	t.Parallel()
	create, get := permission{"create", "", "pods", "exec"}, permission{"get", "", "pods", "exec"}
	for name, without := range map[string][]permission{"SPDY": {get}, "WebSocket": {create}, "neither": {create, get}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t).asPaddock(without...)
			if name == "neither" {
				r.refused(r.spec("cat"), container.ErrUnavailable, "pods/exec", "/role.yaml")
				return
			}
			if name == "WebSocket" && r.info.Version >= "1.35" {
				t.Skip("from 1.35, WebSocket needs both verbs")
			}
			c := r.start(r.spec("cat; echo end >&2; exit 3"))
			echoes(t, c, name)
			must(t, c.Stream().Close())
			if exit := r.wait(c); exit != (container.Exit{Code: 3, Stderr: "end\n"}) {
				t.Errorf("got %+v", exit)
			}
		})
	}
}

// The files that a pod is given are put in place in a mount namespace of the test's own.
func TestThePluginsOwnServiceAccount(t *testing.T) {
	if want := os.Getenv("WANT_NAMESPACE"); want != "" {
		r := rig{Runtime: connect(t, ""), t: t}
		if failed := failedFindings(r); r.namespace != want || failed != nil {
			t.Errorf("in the namespace %s, %q failed", r.namespace, failed)
		}
		return
	}
	r := newRig(t).asPaddock()
	host, port, err := net.SplitHostPort(strings.TrimPrefix(r.config.Host, "https://"))
	must(t, err)
	const script = `mount -t tmpfs tmpfs /var/run && mkdir -p "$DIR" && cp "$CA" "$DIR/ca.crt" &&
		printf %s "$TOKEN" >"$DIR/token" && printf %s "$WANT_NAMESPACE" >"$DIR/namespace" && exec "$@"`
	inner := exec.CommandContext(r.context(), "unshare", "--mount", "sh", "-c", script, "sh", os.Args[0], "-test.run=^"+t.Name()+"$")
	inner.Env = append(os.Environ(), "KUBERNETES_SERVICE_HOST="+host, "KUBERNETES_SERVICE_PORT="+port,
		"DIR="+path.Dir(ownNamespaceFile), "CA="+r.config.CAFile, "TOKEN="+r.config.BearerToken, "WANT_NAMESPACE="+r.Name)
	if out, err := inner.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}

func TestABadTokenAndAMissingNamespace(t *testing.T) {
	r := newRig(t)
	kubeconfig := r.edited(func(_ *clientconfig.Cluster, user *clientconfig.AuthInfo) {
		*user = clientconfig.AuthInfo{Token: "expired"}
	})
	_, err := Connect(t.Context(), container.Endpoint{Kubeconfig: kubeconfig})
	wantError(t, err, container.ErrUnavailable, "log in again")
	r.namespace += "-absent"
	r.refused(r.spec("cat"), nil, "create the namespace")
}
