//go:build linux

package faults

import (
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/link"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

// These wait out the real lease. Packages link, guest and engine each hold their part of it in fake time,
// and the tests below hold what a run leaves behind.
func TestTheRealLease(t *testing.T) {
	testrig.Slow(t)
	t.Parallel()
	t.Run("link frozen", func(t *testing.T) { try(t, loseLink(false), harness) })
	t.Run("link frozen, asking", func(t *testing.T) { try(t, loseLink(false), asking) })
	t.Run("plugin frozen", func(t *testing.T) { try(t, freezePlugin, setup) })
}

func TestALostLink(t *testing.T) {
	t.Parallel()
	for _, p := range []phase{harness, asking} {
		t.Run(p.name, func(t *testing.T) { try(t, loseLink(true), p) })
	}
}

func TestAStoppedPluginStillOwnsItsRun(t *testing.T) {
	try(t, func(u *user, p phase) (event.Status, event.Reason) {
		run, _ := p.reach(u)
		u.stopPlugin(run)()
		u.proceed()
		run.Wait().Want(event.Success, "")
		return event.Success, ""
	}, setup)
}

// loseLink freezes the link. If the plugin's end is cut too, it need not wait for the lease, though init hears nothing.
func loseLink(cut bool) fault {
	return func(u *user, p phase) (event.Status, event.Reason) {
		run, _ := p.reach(u)
		u.relay.frozen.Store(true)
		if cut {
			assert.NoError(u.t, u.relay.link.Load().Close())
		}
		run.Wait().Want(event.Failure, event.ReasonLinkLost)
		u.wantNothingAtRisk()
		u.relay.frozen.Store(false)
		return event.Failure, event.ReasonLinkLost
	}
}

// freezePlugin shows init's half of the lease.
func freezePlugin(u *user, p phase) (event.Status, event.Reason) {
	run, _ := p.reach(u)
	thaw := u.stopPlugin(run)
	time.Sleep(link.DefaultLease)
	testrig.Eventually(u.t, "init gives up", func() bool { return !u.HasContainer(run.ID) })
	thaw()
	run.Wait().Want(event.Failure, event.ReasonLinkLost)
	return event.Failure, event.ReasonLinkLost
}

// stopPlugin also starts paddock once, whose sweep must spare the run.
func (u *user) stopPlugin(run *world.Run) (thaw func()) {
	child := u.PluginOf(run.Cmd.Process.Pid)
	assert.NoError(u.t, syscall.Kill(child, syscall.SIGSTOP))
	thaw = sync.OnceFunc(func() { _ = syscall.Kill(child, syscall.SIGCONT) })
	u.t.Cleanup(thaw)
	u.Must("ls")
	if len(processesOf(run.ID)) == 0 {
		u.t.Error("the sweep took the container of a stopped plugin")
	}
	return thaw
}
