package cluster

import (
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

// user has a namespace of their own and an approved shell adapter.
type user struct {
	*world.World
	t     *testing.T
	shell string
}

func newUser(t *testing.T) *user {
	t.Helper()
	testrig.Cluster(t)
	t.Parallel()
	w := world.New(t)
	return &user{w, t, w.Shell("")}
}

// startWork begins a run that never ends, and returns once its work.txt has come back.
func (u *user) startWork(flags ...string) *world.Run {
	u.t.Helper()
	run := u.Start(append(flags, u.shell, `echo work >work.txt; say ready; while :; do sleep 1; done`)...)
	run.Await(`"ready"`)
	u.AwaitFile(u.State, "work.txt", "work\n")
	return run
}

func podOf(run *world.Run) string { return "paddock-" + run.ID }

func wantNothingLeft(t *testing.T, w *world.World) {
	t.Helper()
	list := func() string { return w.Namespace.Kubectl("get", "pods,networkpolicies", "--output=name") }
	// A policy goes after its pod, which owns it.
	if !testrig.Await(func() bool { return list() == "" }) {
		t.Errorf("left in the namespace: %s", list())
	}
}

func serve(t *testing.T, handler http.Handler) (port int) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().(*net.TCPAddr).Port
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t *testing.T, got string, wanted ...string) {
	t.Helper()
	for _, text := range wanted {
		if !strings.Contains(got, text) {
			t.Errorf("no %q in %.2000q", text, got)
		}
	}
}
