package lifecycle_test

import (
	"os"
	"syscall"
	"testing"

	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

// interruptUntilGone presses Ctrl-C until the command has exited.
func interruptUntilGone(t *testing.T, command *os.Process) {
	t.Helper()
	if !testrig.Await(func() bool {
		_ = command.Signal(os.Interrupt)
		state := world.Stat(command.Pid)
		return len(state) == 0 || state[0] == "Z"
	}) {
		t.Error("Ctrl-C did not end the command")
	}
}

func TestCtrlCEndsACommandWhosePluginIsFrozen(t *testing.T) {
	w := onHost(t, "")
	run := w.Start("--runtime", "host", w.Adapter, `say ready; exec sleep 600`)
	run.Await(`"ready"`)
	child := w.PluginOf(run.Cmd.Process.Pid)
	assert.NoError(t, syscall.Kill(child, syscall.SIGSTOP))
	interruptUntilGone(t, run.Cmd.Process)
	_ = syscall.Kill(child, syscall.SIGCONT)
	world.AwaitExit(t, child)
}

func TestCtrlCEndsACommandThatWaitsToStart(t *testing.T) {
	for name, task := range map[string][]string{"run": {"true"}, "shell": nil, "preflight": nil} {
		t.Run(name, func(t *testing.T) {
			w := onHost(t, "")
			// The plugin's git stands for any step that is slow before there is a run.
			bin := testrig.TempDir(t)
			slowGit := w.Write(bin, "git", `#!/bin/sh
if tr '\0' ' ' </proc/$PPID/cmdline | grep -q ' plugin $'; then echo $PPID >`+bin+`/plugin; kill -STOP $PPID; fi
PATH=${PATH#*:} exec git "$@"
`)
			assert.NoError(t, os.Chmod(slowGit, 0o755))
			w.Env["PATH"] = bin + ":" + w.Env["PATH"]
			cmd := w.Command(append([]string{name, "--runtime", "host", w.Adapter}, task...)...)
			assert.NoError(t, cmd.Start())
			w.AwaitFile(bin, "plugin", "\n")
			child := w.PluginOf(cmd.Process.Pid)
			interruptUntilGone(t, cmd.Process)
			_, _ = syscall.Kill(child, syscall.SIGKILL), cmd.Process.Kill()
			_ = cmd.Wait()
		})
	}
}
