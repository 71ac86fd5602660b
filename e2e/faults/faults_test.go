//go:build linux

package faults

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

// A fault breaks a run in one phase, and says how the run must end.
type fault func(*user, phase) (event.Status, event.Reason)

func TestFaults(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]fault{
		"host killed": killHost, "plugin killed": killPlugin, "both killed": killBoth,
		"engine killed": killEngine, "disk full": fillDisk, "reader stopped": stopReader,
	} {
		for _, p := range phases {
			t.Run(p.name+"/"+name, func(t *testing.T) { try(t, fault, p) })
		}
	}
}

func try(t *testing.T, breakRun fault, p phase) {
	t.Parallel()
	u := newUser(t)
	status, reason := breakRun(u, p)
	u.check(u.onlyRun(), ending{status: status, reason: reason, edited: p.edited || status == event.Success, talked: p.talked || status == event.Success})
}

func killHost(u *user, p phase) (event.Status, event.Reason) {
	run, release := p.reach(u)
	child := u.PluginOf(run.Cmd.Process.Pid)
	assert.NoError(u.t, run.Cmd.Process.Kill())
	world.AwaitExit(u.t, run.Cmd.Process.Pid)
	release()
	world.AwaitExit(u.t, child)
	u.wantNothingAtRisk()
	if p.name == collecting.name {
		return event.Success, ""
	}
	return event.Cancelled, event.ReasonHostLost
}

func killPlugin(u *user, p phase) (event.Status, event.Reason) {
	run, release := p.reach(u)
	if p.name == harness.name && (len(u.filesWithSecret()) == 0 || len(processesOf(run.ID)) == 0 || !u.HasContainer(run.ID) || len(u.litter()) == 0) {
		u.t.Fatal("the checks do not see the secret, the processes, the container or the files of a live run")
	}
	// A host that has not been told the run's id has no run to follow.
	if len(run.Events) == 0 {
		testrig.Eventually(u.t, "the host follows the run", func() bool { return hasReader(u.PluginOf(run.Cmd.Process.Pid)) })
	}
	run.KillPlugin()
	release()
	run.Wait().Want(event.Failure, event.ReasonPluginLost)
	u.wantNothingAtRisk()
	return event.Failure, event.ReasonPluginLost
}

// hasReader says whether a plugin has the journal open a second time.
func hasReader(plugin int) bool {
	open := 0
	for _, name := range descriptors(plugin) {
		if filepath.Base(name) == "events.jsonl" {
			open++
		}
	}
	return open > 1
}

func killBoth(u *user, p phase) (event.Status, event.Reason) {
	run, release := p.reach(u)
	run.Crash()
	if p.edited { // it ends with no paddock to end it
		testrig.Eventually(u.t, "the sandbox has stopped", func() bool { return len(processesOf(u.onlyRun())) == 0 })
	}
	release()
	return event.Failure, event.ReasonPluginLost
}

func killEngine(u *user, p phase) (event.Status, event.Reason) {
	engine := u.useOwnEngine()
	run, release := p.reach(u)
	engine.kill()
	release()
	run.Wait()
	if p.name != starting.name { // where Podman has a process waiting to become init
		u.wantNothingAtRisk()
	}
	engine.start()
	switch {
	case p.name == collecting.name:
		return event.Success, ""
	case p.edited:
		return event.Failure, event.ReasonEngineLost
	}
	return event.Failure, event.ReasonEngine
}

func fillDisk(u *user, p phase) (event.Status, event.Reason) {
	disk := u.useSmallDisk()
	run, release := p.reach(u)
	filler := filepath.Join(disk, "filler")
	if err := os.WriteFile(filler, make([]byte, 32<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		u.t.Fatalf("the disk did not fill: %v", err)
	}
	release()
	u.proceed()
	run.Wait().Want(event.Failure, event.ReasonDisk)
	u.wantNothingAtRisk()
	assert.NoError(u.t, os.Remove(filler))
	return event.Failure, event.ReasonDisk
}

func stopReader(u *user, p phase) (event.Status, event.Reason) {
	run, release := p.reach(u)
	assert.NoError(u.t, run.Cmd.Process.Signal(syscall.SIGSTOP))
	release()
	u.proceed()
	testrig.Eventually(u.t, "the run has ended unread", func() bool { return !exists(filepath.Join(u.State, "active", u.onlyRun())) })
	u.wantNothingAtRisk()
	assert.NoError(u.t, run.Cmd.Process.Signal(syscall.SIGCONT))
	run.Wait().Want(event.Success, "")
	return event.Success, ""
}
