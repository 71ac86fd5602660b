package cluster

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

// wantLoss is for a run from startWork whose pod went without sending its last changes.
func (u *user) wantLoss(run *world.Run, reason event.Reason) {
	u.t.Helper()
	run.Wait().Want(event.Failure, reason)
	asOf := run.Result.Changes.AsOf
	if run.Code != 1 || !run.Result.Retryable || !run.Warned("the files are as of "+asOf.Format(time.RFC3339)) {
		u.t.Errorf("want exit 1, a retryable result, and a warning with the time of the files; got exit %d\n%s", run.Code, run)
	}
	if asOf.Before(run.Events[0].Time.Truncate(time.Second)) || asOf.After(time.Now()) {
		u.t.Errorf("as_of is %v, which is not during the run", asOf)
	}
	wantText(u.t, run.Diff(), "+work\n")
	wantNothingLeft(u.t, u.World)
}

func TestPodDeletedMidRun(t *testing.T) {
	u := newUser(t)
	run := u.startWork()
	u.Namespace.Kubectl("delete", "pod", podOf(run), "--wait=false")
	u.wantLoss(run, event.ReasonPodDeleted)
	wantText(t, run.Result.Detail, podOf(run))
}

// This is what draining a node does.
func TestPodEvictedMidRun(t *testing.T) {
	u := newUser(t)
	run := u.startWork()
	eviction := u.Write(u.Home, "eviction.json", fmt.Sprintf(`{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": %q}}`, podOf(run)))
	u.Namespace.Kubectl("create", "--raw", fmt.Sprintf("/api/v1/namespaces/%s/pods/%s/eviction", u.Namespace.Name, podOf(run)), "--filename", eviction)
	u.wantLoss(run, event.ReasonEvicted)
}

func TestPodEvictedForItsStorage(t *testing.T) {
	u := newUser(t)
	run := u.Run("--pod-storage", "64m", "--timeout", "3m", u.shell, `head -c 80000000 /dev/zero >~/large; while :; do sleep 1; done`)
	wantText(t, run.Want(event.Failure, event.ReasonEvicted).Result.Detail, "64Mi")
	wantNothingLeft(t, u.World)
}

func TestPluginKilledMidRun(t *testing.T) {
	u := newUser(t)
	run := u.startWork()
	host := run.Cmd.Process
	plugin := u.PluginOf(host.Pid)
	// With the host held still, nobody is there to end the pod.
	must(t, host.Signal(syscall.SIGSTOP))
	must(t, syscall.Kill(plugin, syscall.SIGKILL))
	var phase string
	if !testrig.Await(func() bool {
		phase = u.Namespace.Kubectl("get", "pod", podOf(run), "--output=jsonpath={.status.phase}")
		return phase == "Succeeded" || phase == "Failed"
	}) {
		t.Errorf("the pod is %s without its plugin", phase)
	}
	must(t, host.Signal(syscall.SIGCONT))
	u.wantLoss(run, event.ReasonPluginLost)
}
