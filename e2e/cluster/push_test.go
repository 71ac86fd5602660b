package cluster

import (
	"encoding/json"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

func TestTheClusterPullsWhatWasPushed(t *testing.T) {
	registry := testrig.ClusterRegistry(t)
	w := world.New(t)
	w.Write(w.Home, ".config/paddock/settings.yaml", "runtime: kubernetes\n") // and so no init image
	run := []string{"run", "--registry", registry, "echo", "write hello.txt hi"}

	refused := w.Paddock(run...)
	var stored struct{ Result struct{ Reason string } }
	if err := json.Unmarshal([]byte(w.Must("show", "--json", "last")), &stored); err != nil {
		t.Fatal(err)
	}
	if refused.Code != 125 || stored.Result.Reason != "image" || !strings.Contains(refused.Stderr, "adapters build --push") {
		t.Fatalf("before the push: reason %q, %+v", stored.Result.Reason, refused)
	}
	flags := []string{"--registry", registry}
	fix := wantFindings(t, w, flags, doctorSays{"images", "ok", registry}, doctorSays{"container", "fault", "--push"})["container"].Fix

	pushed := w.Must(strings.Fields(fix[0])[1:]...)
	for _, name := range []string{"echo", "paddock-init"} {
		if !regexp.MustCompile(`(?m)pushed ` + regexp.QuoteMeta(registry+"/"+name) + `:\w+-` + runtime.GOARCH + `$`).MatchString(pushed) {
			t.Errorf("%s was not pushed:\n%s", name, pushed)
		}
	}

	planned := w.Must(append([]string{"run", "--dry-run", "--node-selector", "kubernetes.io/arch=s390x"}, run[1:]...)...)
	if !regexp.MustCompile(`/echo:\w+-s390x\b`).MatchString(planned) {
		t.Errorf("other nodes would get this machine's image:\n%s", planned)
	}

	w.Env["DOCKER_HOST"] = "unix://" + w.Home + "/absent.sock" // a run needs no engine
	if printed := w.Must(run...); !strings.Contains(printed, "echo on kubernetes") {
		t.Errorf("got\n%s", printed)
	}
	if diff := w.Must("diff", "last"); !strings.Contains(diff, "+++ b/hello.txt\n@@ -0,0 +1 @@\n+hi\n") {
		t.Errorf("got\n%s", diff)
	}
	wantFindings(t, w, flags, doctorSays{"egress", "ok", ""})
}
