package cluster

import (
	"encoding/json"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

type doctorFinding struct {
	Name, Status, Detail, Advice string
	Fix                          []string
}

// doctorSays is a finding's name, its status and some of its text.
type doctorSays [3]string

// wantFindings runs doctor. A fault that is not wished for fails the test.
func wantFindings(t *testing.T, w *world.World, flags []string, wishes ...doctorSays) map[string]doctorFinding {
	t.Helper()
	output := w.Paddock(append([]string{"doctor", "--json"}, flags...)...)
	findings, faults := map[string]doctorFinding{}, 0
	for line := range strings.Lines(output.Stdout) {
		var f doctorFinding
		if err := json.Unmarshal([]byte(line), &f); err != nil {
			t.Fatal(err)
		}
		if findings[f.Name] = f; f.Status == "fault" {
			faults++
		}
	}
	code := min(faults, 1)
	for _, wish := range wishes {
		if f := findings[wish[0]]; f.Status != wish[1] || !strings.Contains(fmt.Sprint(f), wish[2]) {
			t.Errorf("want %q", wish)
		} else if f.Status == "fault" {
			faults--
		}
	}
	if t.Failed() || faults != 0 || output.Code != code || output.Stderr != "" {
		t.Fatalf("exit status %d\n%s%s", output.Code, output.Stdout, output.Stderr)
	}
	return findings
}

// logInByProgram leaves the user only a role's rights, and a credential program that needs their PATH and a variable.
func logInByProgram(t *testing.T, w *world.World, role ...string) {
	t.Helper()
	n := w.Namespace
	n.Kubectl(append([]string{"create", "role", "user"}, role...)...)
	n.Kubectl("create", "rolebinding", "user", "--role=user", "--serviceaccount="+n.Name+":default")
	const version = "client.authentication.k8s.io/v1"
	w.Env["CREDENTIAL"] = fmt.Sprintf(`{"apiVersion": %q, "kind": "ExecCredential", "status": {"token": %q}}`, version, n.Kubectl("create", "token", "default"))
	w.Env["KUBECONFIG"] = w.Write(w.Home, "user.yaml", fmt.Sprintf(`current-context: user
contexts: [{name: user, context: {cluster: test, user: program, namespace: %s}}]
users: [{name: program, user: {exec: {apiVersion: %s, command: printenv, args: [CREDENTIAL], interactiveMode: IfAvailable}}}]
`, n.Name, version)) + ":" + n.Kubeconfig
}

// The user has an init image and no registry. push_test.go has the other way.
func TestDoctorOnAHealthyCluster(t *testing.T) {
	testrig.Cluster(t)
	w := world.New(t)
	w.Env["DOCKER_HOST"] = "unix://" + w.Home + "/absent.sock"
	logInByProgram(t, w, "--verb=create,get,list,watch,delete", "--resource=pods,pods/exec")
	wantFindings(t, w, nil,
		doctorSays{"engine", "ok", "namespace " + w.Namespace.Name}, doctorSays{"rights", "ok", "create pods/exec"},
		doctorSays{"isolation", "ok", "interface"}, doctorSays{"images", "note", "needs --image"}, doctorSays{"container", "ok", "pod"},
		doctorSays{"limits", "ok", "cpu and memory hold"}, doctorSays{"pids", "note", "podPidsLimit"},
		doctorSays{"files", "ok", "came back"}, doctorSays{"egress", "ok", "another refused"})
	if runs := w.Must("ls", "--json"); runs != "" {
		t.Errorf("a run was left: %s", runs)
	}
}

func TestDoctorTriesThePodThatARunWouldGet(t *testing.T) {
	testrig.Cluster(t)
	wantFindings(t, world.New(t), []string{"--node-selector", "pool=absent", "--schedule-timeout", "1s"},
		doctorSays{"container", "fault", "describe nodes"}, doctorSays{"egress", "skipped", ""})
}

func TestDoctorNamesTheRightsThatAreMissing(t *testing.T) {
	testrig.Cluster(t)
	w := world.New(t)
	logInByProgram(t, w, "--verb=list,watch", "--resource=pods")
	findings := wantFindings(t, w, nil,
		doctorSays{"engine", "ok", ""}, doctorSays{"rights", "fault", "missing: create pods, delete pods, create pods/exec, get pods/exec"},
		doctorSays{"container", "skipped", ""})
	if advice := findings["rights"].Advice; strings.Count(advice, "deploy/kubernetes") != 1 {
		t.Errorf("want the role named once: %s", advice)
	}
}

func TestDoctorOnAClusterThatDoesNotAnswer(t *testing.T) {
	testrig.Cluster(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = conn.Write([]byte("not a cluster\n"))
			_ = conn.Close()
		}
	}()
	w := world.WithoutEngine(t)
	flags := []string{"--runtime", "kubernetes"}
	noImages := doctorSays{"images", "fault", "adapters build --push"}
	wantFindings(t, w, flags, doctorSays{"engine", "fault", "set KUBECONFIG"}, noImages)
	w.Write(w.Home, ".kube/config", fmt.Sprintf(`current-context: down
contexts: [{name: down, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: "https://%s"}}]
users: [{name: u, user: {token: t}}]
`, listener.Addr()))
	wantFindings(t, w, flags, doctorSays{"engine", "fault", "kubectl --context down --namespace default get pods"}, noImages, doctorSays{"container", "skipped", ""})
}
