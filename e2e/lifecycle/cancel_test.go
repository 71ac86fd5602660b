package lifecycle

import (
	"context"
	"errors"
	"os/exec"
	"sync"
	"syscall"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/world"
	"github.com/paddock-run/paddock/plugin"
)

func ctrlC(t *testing.T, r *world.Run) {
	t.Helper()
	assert.NoError(t, syscall.Kill(-r.Cmd.Process.Pid, syscall.SIGINT))
}

// wantCancelled checks the end of a run of one of the endless tasks.
func wantCancelled(t *testing.T, w *world.World, r *world.Run, harnessCode int) {
	t.Helper()
	r.Wait().Want(event.Cancelled, event.ReasonCancelled).WantCode(1)
	if code := r.Result.ExitCode; code == nil || *code != harnessCode {
		t.Errorf("want the harness to exit with %d\n%s", harnessCode, r)
	}
	if w.HasContainer(r.ID) {
		t.Error("the container was left")
	}
	assert.Contains(t, r.Diff(), "+work")
}

func TestCtrlCLetsTheHarnessTidyUp(t *testing.T) {
	w := world.Parallel(t)
	r := w.Start("--grace", "1h", w.Adapter, polite)
	r.Await(`"ready"`)
	if !w.HasContainer(r.ID) {
		t.Fatal("the engine does not know the container")
	}
	ctrlC(t, r)
	wantCancelled(t, w, r, 0)
	assert.Contains(t, r.Diff(), "+tidied")
}

func TestHarnessIsKilledAfterTheGracePeriod(t *testing.T) {
	w := world.Parallel(t)
	r := w.Start("--grace", "500ms", w.Adapter, stubborn)
	r.Await(`"ready"`)
	ctrlC(t, r)
	wantCancelled(t, w, r, 137)
}

func TestSecondCtrlCSkipsTheGracePeriod(t *testing.T) {
	w := world.Parallel(t)
	r := w.Start("--grace", "1h", w.Adapter, stubborn)
	r.Await(`"ready"`)
	ctrlC(t, r)
	r.Await(`"ignored"`)
	ctrlC(t, r)
	wantCancelled(t, w, r, 137)
}

func TestCancelFromAnotherProcessSendsTheAdaptersSignal(t *testing.T) {
	w := world.Parallel(t)
	w.Adapter = w.Approve(w.ShellYAML("", "    stdin:", "    stop_signal: SIGINT\n    stdin:"))
	r := w.Start("--grace", "1h", w.Adapter, `trap 'exit 7' INT; `+forever)
	r.Await(`"ready"`)
	w.Must("cancel", r.ID[:6])
	wantCancelled(t, w, r, 7)
}

func TestNohupRunOutlivesAHangup(t *testing.T) {
	w := world.Parallel(t)
	gate := testrig.TempDir(t)
	cmd := w.Command("run", "--mount", gate+":/gate", w.Adapter, `touch ~/private; until [ -e /gate/open ]; do sleep 0.1; done; sleep 1; finish done`)
	nohup := exec.Command("nohup", cmd.Args...)
	nohup.Dir, nohup.Env = cmd.Dir, cmd.Env
	assert.NoError(t, nohup.Start())
	t.Cleanup(func() { _ = nohup.Process.Kill() })
	testrig.Eventually(t, "the harness runs", func() bool { return homeKept(w) })
	assert.NoError(t, nohup.Process.Signal(syscall.SIGHUP))
	w.Write(gate, "open", "")
	assert.NoError(t, nohup.Wait())
}

func TestCancelDuringABuild(t *testing.T) {
	w := world.Parallel(t)
	image := testrig.BusyboxImage(t)
	w.Adapter = w.Approve(w.ShellYAML("", "image: "+image, `build: {dockerfile_inline: "FROM `+image+`\nRUN sleep 601 # `+w.Home+`"}`))
	r := w.Start(w.Adapter, "finish never")
	r.Await("sleep 601")
	ctrlC(t, r)
	r.Wait().Want(event.Cancelled, event.ReasonCancelled).WantCode(1)
	if len(world.Bodies[*event.Started](r)) > 0 || r.Result.Changes != nil {
		t.Errorf("something was launched\n%s", r)
	}
}

func TestClientCancels(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"Cancel", "context"} {
		t.Run(how, func(t *testing.T) {
			w := world.Parallel(t)
			client := w.Client()
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			run, err := client.Run(ctx, w.Request(polite))
			assert.NoError(t, err)
			stop := map[string]func(){"context": cancel, "Cancel": func() { assert.NoError(t, client.Cancel(ctx, run.ID)) }}[how]
			_, result := world.Follow(t, run.Events(), stop)
			wantResult(t, result, event.Cancelled, event.ReasonCancelled)
			assert.Contains(t, client.DiffOf(run.ID), "+work", "+tidied")
			assert.NoError(t, client.Cancel(t.Context(), run.ID)) // harmless once it has ended
		})
	}
}

func TestCancelAtOnceLeavesNothing(t *testing.T) {
	w := world.Parallel(t)
	client := w.Client()
	run := client.Start(w.Request(forever))
	assert.NoError(t, client.Kill(t.Context(), run.ID))
	_, result := world.Follow(t, run.Events(), nil)
	wantResult(t, result, event.Cancelled, event.ReasonCancelled)
	if w.HasContainer(run.ID) {
		t.Error("the container was left")
	}
}

func TestCloseEndsTheRunsFirst(t *testing.T) {
	w := world.Parallel(t)
	client := w.Client()
	// Longer than go-plugin waits before it kills.
	req := w.Request(`trap 'sleep 3; echo tidied > tidied.txt; exit' TERM; ` + forever)
	req.Grace = plugin.Duration(testrig.HangTime)
	run := client.Start(req)
	var closing sync.WaitGroup
	_, result := world.Follow(t, run.Events(), func() { closing.Go(client.Close) })
	closing.Wait()
	wantResult(t, result, event.Cancelled, event.ReasonCancelled)
	assert.Contains(t, w.Must("diff", run.ID), "+tidied")
	if _, err := client.Run(t.Context(), req); !errors.Is(err, plugin.ErrClosed) {
		t.Errorf("Run after Close: %v", err)
	}
}
