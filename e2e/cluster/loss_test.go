package cluster

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

// wantLoss is for a run from startWork whose pod went without sending its last changes.
func wantLoss(t *testing.T, w *world.World, run *world.Run, reason event.Reason) {
	t.Helper()
	run.Wait().Want(event.Failure, reason)
	asOf := run.Result.Changes.AsOf
	if run.Code != 1 || !run.Result.Retryable || !run.Warned("the files are as of "+asOf.Format(time.RFC3339)) {
		t.Errorf("want exit 1, a retryable result, and a warning with the time of the files; got exit %d\n%s", run.Code, run)
	}
	if asOf.Before(run.Events[0].Time.Truncate(time.Second)) || asOf.After(time.Now()) {
		t.Errorf("as_of is %v, which is not during the run", asOf)
	}
	assert.Contains(t, run.Diff(), "+work\n")
	wantNothingLeft(t, w)
}

func TestPodDeletedMidRun(t *testing.T) {
	w := onCluster(t)
	run := startWork(w)
	w.Namespace.Kubectl("delete", "pod", podOf(run), "--wait=false")
	wantLoss(t, w, run, event.ReasonPodDeleted)
	assert.Contains(t, run.Result.Detail, podOf(run))
}

// This is what draining a node does.
func TestPodEvictedMidRun(t *testing.T) {
	w := onCluster(t)
	run := startWork(w)
	eviction := w.Write(w.Home, "eviction.json", fmt.Sprintf(`{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": %q}}`, podOf(run)))
	w.Namespace.Kubectl("create", "--raw", fmt.Sprintf("/api/v1/namespaces/%s/pods/%s/eviction", w.Namespace.Name, podOf(run)), "--filename", eviction)
	wantLoss(t, w, run, event.ReasonEvicted)
}

func TestPodEvictedForItsStorage(t *testing.T) {
	w := onCluster(t)
	run := w.Run("--pod-storage", "64m", "--timeout", "3m", w.Adapter, `head -c 80000000 /dev/zero >~/large; while :; do sleep 1; done`)
	assert.Contains(t, run.Want(event.Failure, event.ReasonEvicted).Result.Detail, "64Mi")
	wantNothingLeft(t, w)
}

func TestPluginKilledMidRun(t *testing.T) {
	w := onCluster(t)
	run := startWork(w)
	host := run.Cmd.Process
	plugin := w.PluginOf(host.Pid)
	// With the host held still, nobody is there to end the pod.
	assert.NoError(t, host.Signal(syscall.SIGSTOP))
	assert.NoError(t, syscall.Kill(plugin, syscall.SIGKILL))
	var phase string
	if !testrig.Await(func() bool {
		phase = w.Namespace.Kubectl("get", "pod", podOf(run), "--output=jsonpath={.status.phase}")
		return phase == "Succeeded" || phase == "Failed"
	}) {
		t.Errorf("the pod is %s without its plugin", phase)
	}
	assert.NoError(t, host.Signal(syscall.SIGCONT))
	wantLoss(t, w, run, event.ReasonPluginLost)
}

// startWork begins a run that never ends, and returns once its work.txt has come back.
func startWork(w *world.World) *world.Run {
	run := w.Start(w.Adapter, `echo work >work.txt; say ready; while :; do sleep 1; done`)
	run.Await(`"ready"`)
	w.AwaitFile(w.State, "work.txt", "work\n")
	return run
}
