package services

import (
	"regexp"
	"slices"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

var isRunning = regexp.MustCompile(`"Status":"running"|"phase": "Running"`)

func (u *user) running(run string) int {
	return len(slices.DeleteFunc(u.containers(run), func(described string) bool { return !isRunning.MatchString(described) }))
}

func TestACrashLeavesNoService(t *testing.T) {
	for name, c := range map[string]struct {
		crash  func(*user, *world.Run)
		reason event.Reason
	}{
		"host killed": {func(u *user, run *world.Run) {
			plugin := u.PluginOf(run.Cmd.Process.Pid)
			assert.NoError(u.t, run.Cmd.Process.Kill())
			world.AwaitExit(u.t, plugin)
		}, event.ReasonHostLost},
		"plugin killed": {func(_ *user, run *world.Run) { run.KillPlugin().Wait() }, event.ReasonPluginLost},
		"both killed": {func(u *user, run *world.Run) {
			run.Crash()
			testrig.Eventually(u.t, "the services have stopped, with no paddock to stop them", func() bool { return u.running(run.ID) == 0 })
		}, event.ReasonPluginLost},
	} {
		for phase, ready := range map[string]string{"harness": "true", "starting": "false"} {
			t.Run(phase+"/"+name, func(t *testing.T) {
				u := newUser(t)
				flags := append(u.service("one", 8080, serveTmp), u.service("two", 8081, `exec httpd -f -p 8081`, "ready="+ready)...)
				run := u.Start(append(flags, u.Adapter, `say launched; exec sleep 600`)...)
				if run.Await("one: ready"); phase == "harness" {
					run.Await("launched")
				}
				testrig.Eventually(t, "the run has its three containers", func() bool { return u.running(run.ID) == 3 })
				c.crash(u, run)
				assert.Contains(t, u.Must("show", "--json", run.ID), string(c.reason))
				assert.Equal(t, len(u.containers(run.ID)), 0, "containers left")
			})
		}
	}
}
