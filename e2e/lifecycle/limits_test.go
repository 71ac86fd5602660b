package lifecycle

import (
	"os"
	"reflect"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

const (
	hog   = `dd if=/dev/zero of=/dev/null bs=256M count=1`
	swarm = `sh -c 'for i in $(seq 200); do sleep 600 & done'`
)

// limited runs a task under a declared limit, where the engine can set one.
func (u *user) limited(args ...string) *world.Run {
	u.t.Helper()
	r := u.Run(args...)
	if u.Engine.Rootless && r.Result != nil && r.Result.Reason == event.ReasonLimits {
		u.t.Skip(r.Result.Detail)
	}
	return r
}

func wantLimits(t *testing.T, r *world.Run, want event.Limits) {
	t.Helper()
	if !reflect.DeepEqual(r.Result.Limits, &want) {
		t.Errorf("wrong limits\n%s", r)
	}
}

func TestMemoryLimit(t *testing.T) {
	u := newUser(t)
	r := u.limited("--memory", "64m", u.shell, `echo work > work.txt; `+hog+` && finish fitted`).Want(event.Failure, event.ReasonOOM)
	wantText(t, r.Result.Detail, "64MiB", "--memory")
	wantText(t, r.Diff(), "+work")
	wantLimits(t, r, event.Limits{
		Memory: &event.Limit{Value: 64 << 20, Declared: true, Enforced: true},
		Pids:   &event.Limit{Value: 4096, Enforced: true},
	})
}

func TestPidsLimit(t *testing.T) {
	u := newUser(t)
	r := u.limited("--pids", "48", u.shell, swarm+` && finish fitted`).Want(event.Failure, event.ReasonPids)
	if r.Result.ExitCode == nil {
		t.Errorf("init did not live to report the exit\n%s", r)
	}
	wantLimits(t, r, event.Limits{
		Memory: &event.Limit{Value: 4 << 30, Enforced: true},
		Pids:   &event.Limit{Value: 48, Declared: true, Enforced: true},
	})
}

func TestCounterOnASuccessOnlyWarns(t *testing.T) {
	u := newUser(t)
	r := u.limited("--memory", "64m", "--pids", "48", u.shell, hog+`; `+swarm+`; finish coped`).Want(event.Success, "")
	if !r.Warned("memory limit") || !r.Warned("48 processes") {
		t.Errorf("want a warning for each limit\n%s", r)
	}
}

func TestCPULimit(t *testing.T) {
	u := newUser(t)
	r := u.limited("--cpus", "0.1", "--timeout", hangTime.String(), u.shell, `cd /sys/fs/cgroup; [ -e cpu.max ] || cd cpu
		until grep -q '^nr_throttled [1-9]' cpu.stat; do :; done
		finish $(cat cpu.max || cat cpu.cfs_quota_us cpu.cfs_period_us)`).Want(event.Success, "")
	if r.Result.Output != "10000 100000" || *r.Result.Limits.CPUs != (event.Limit{Value: 0.1, Declared: true, Enforced: true}) {
		t.Errorf("want a tenth of each period\n%s", r)
	}
}

func TestRootlessOnCgroupV1(t *testing.T) {
	u := newUser(t)
	if _, err := os.Stat("/sys/fs/cgroup/cgroup.controllers"); err == nil || !u.Engine.Rootless {
		t.Skip("needs a rootless engine on cgroup v1")
	}
	const fix = "systemd.unified_cgroup_hierarchy=1"
	r := u.Run("--memory", "64m", u.shell, "finish done").Want(event.Failure, event.ReasonLimits)
	wantCode(t, r, 125)
	wantText(t, r.Stderr, "no memory limit", fix, "--allow-unenforced-limits")
	if len(world.Bodies[*event.Started](r)) > 0 || !u.containerGone(r.ID) {
		t.Errorf("the harness started, or the container was left\n%s", r)
	}

	defaults := u.Run(u.shell, "finish done").Want(event.Success, "")
	wantLimits(t, defaults, event.Limits{Memory: &event.Limit{Value: 4 << 30}, Pids: &event.Limit{Value: 4096}})
	allowed := u.Run("--memory", "64m", "--allow-unenforced-limits", u.shell, "finish done").Want(event.Success, "")
	wantLimits(t, allowed, event.Limits{Memory: &event.Limit{Value: 64 << 20, Declared: true}, Pids: &event.Limit{Value: 4096}})
	if !defaults.Warned(fix) || !allowed.Warned(fix) {
		t.Errorf("want warnings\n%s\n%s", defaults, allowed)
	}
}

func TestInitIgnoresTheHarnesssSignals(t *testing.T) {
	u := newUser(t)
	u.Run(u.shell, `[ $PPID = 1 ] || exit 9; for n in $(seq 64); do kill -$n 1 || exit 8; done; sleep 0.5; finish alive`).Want(event.Success, "")
}
