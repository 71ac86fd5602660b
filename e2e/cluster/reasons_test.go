package cluster

import (
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

func TestARefusedRunSaysWhy(t *testing.T) {
	absent := testrig.ClusterRegistry(t) + "/absent:1"
	t.Parallel()
	restrict := func(n testrig.Namespace) {
		n.Kubectl("label", "namespace", n.Name, "pod-security.kubernetes.io/enforce=restricted")
	}
	for name, c := range map[string]struct {
		prepare   func(testrig.Namespace)
		flags     []string
		reason    event.Reason
		retryable bool
		words     []string
	}{
		"no such node": {
			flags:  []string{"--node-selector", "pool=absent", "--schedule-timeout", "2s"},
			reason: event.ReasonUnschedulable, retryable: true, words: []string{"node affinity/selector", "--schedule-timeout"},
		},
		"over quota": {
			prepare: func(n testrig.Namespace) {
				n.Kubectl("create", "quota", "small", "--hard=limits.memory=1Gi")
				n.Kubectl("wait", "quota/small", `--for=jsonpath={.status.used.limits\.memory}=0`, "--timeout=2m")
			},
			reason: event.ReasonClusterQuota, retryable: true, words: []string{"small", "limits.memory", "--memory"},
		},
		"no such image": {flags: []string{"--image", absent}, reason: event.ReasonImage, words: []string{absent, "--push", "--pull-secret"}},
		"NET_ADMIN is barred": {
			prepare: restrict, flags: []string{"--isolation", "interface"},
			reason: event.ReasonIsolation, words: []string{"NET_ADMIN", "--isolation policy"},
		},
		// The test cluster's network plugin ignores policies.
		"the policy is not enforced": {prepare: restrict, reason: event.ReasonIsolation, words: []string{"does not enforce NetworkPolicy"}},
		"a pids limit":               {flags: []string{"--pids", "64"}, reason: event.ReasonLimits, words: []string{"podPidsLimit", "--allow-unenforced-limits"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := onCluster(t)
			if c.prepare != nil {
				c.prepare(w.Namespace)
			}
			run := w.Run(append(c.flags, w.Adapter, "finish launched")...).Want(event.Failure, c.reason)
			if run.Code != 125 || run.Result.Retryable != c.retryable || len(world.Bodies[*event.Started](run)) > 0 {
				t.Errorf("want exit 125, retryable %v and no launch; got exit %d\n%s", c.retryable, run.Code, run)
			}
			assert.Contains(t, run.Result.Detail, c.words...)
			assert.Contains(t, w.Must("show", run.ID), string(c.reason), c.words[0])
			wantNothingLeft(t, w)
		})
	}
}

func TestOutOfMemory(t *testing.T) {
	w := onCluster(t)
	run := w.Run("--memory", "64m", w.Adapter, `echo work >work.txt; exec dd if=/dev/zero of=/dev/null bs=256M count=1`).Want(event.Failure, event.ReasonOOM)
	assert.Contains(t, run.Result.Detail, "64MiB", "--memory")
	assert.Contains(t, run.Diff(), "+work\n")
	if !run.Warned("no pids limit") {
		t.Errorf("no word of the default limit that a pod lacks\n%s", run)
	}
	wantNothingLeft(t, w)
}
