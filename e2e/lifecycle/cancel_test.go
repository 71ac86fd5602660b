package lifecycle

import (
	"context"
	"errors"
	"net/http"
	"os/exec"
	"sync"
	"syscall"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/world"
	"github.com/paddock-run/paddock/plugin"
)

func ctrlC(t *testing.T, r *world.Run) {
	t.Helper()
	must(t, syscall.Kill(-r.Cmd.Process.Pid, syscall.SIGINT))
}

// wantCancelled checks the end of a run of one of the endless tasks.
func (u *user) wantCancelled(r *world.Run, harnessCode int) {
	u.t.Helper()
	wantCode(u.t, r.Wait().Want(event.Cancelled, event.ReasonCancelled), 1)
	if code := r.Result.ExitCode; code == nil || *code != harnessCode {
		u.t.Errorf("want the harness to exit with %d\n%s", harnessCode, r)
	}
	if !u.containerGone(r.ID) {
		u.t.Error("the container was left")
	}
	wantText(u.t, r.Diff(), "+work")
}

func TestCtrlCLetsTheHarnessTidyUp(t *testing.T) {
	u := newUser(t)
	r := u.Start("--grace", "1h", u.shell, polite)
	r.Await(`"ready"`)
	if status := u.askEngine(http.MethodGet, r.ID, "/json"); status != http.StatusOK {
		t.Fatalf("the engine does not know the container: %d", status)
	}
	ctrlC(t, r)
	u.wantCancelled(r, 0)
	wantText(t, r.Diff(), "+tidied")
}

func TestHarnessIsKilledAfterTheGracePeriod(t *testing.T) {
	u := newUser(t)
	r := u.Start("--grace", "500ms", u.shell, stubborn)
	r.Await(`"ready"`)
	ctrlC(t, r)
	u.wantCancelled(r, 137)
}

func TestSecondCtrlCSkipsTheGracePeriod(t *testing.T) {
	u := newUser(t)
	r := u.Start("--grace", "1h", u.shell, stubborn)
	r.Await(`"ready"`)
	ctrlC(t, r)
	r.Await(`"ignored"`)
	ctrlC(t, r)
	u.wantCancelled(r, 137)
}

func TestCancelFromAnotherProcessSendsTheAdaptersSignal(t *testing.T) {
	u := newUser(t)
	u.editShell("    stdin:", "    stop_signal: SIGINT\n    stdin:")
	r := u.Start("--grace", "1h", u.shell, `trap 'exit 7' INT; `+forever)
	r.Await(`"ready"`)
	u.Must("cancel", r.ID[:6])
	u.wantCancelled(r, 7)
}

func TestNohupRunOutlivesAHangup(t *testing.T) {
	u := newUser(t)
	gate := testrig.TempDir(t)
	cmd := u.Command("run", "--mount", gate+":/gate", u.shell, `touch ~/private; until [ -e /gate/open ]; do sleep 0.1; done; sleep 1; finish done`)
	nohup := exec.Command("nohup", cmd.Args...)
	nohup.Dir, nohup.Env = cmd.Dir, cmd.Env
	must(t, nohup.Start())
	t.Cleanup(func() { _ = nohup.Process.Kill() })
	eventually(t, "the harness runs", u.homeKept)
	must(t, nohup.Process.Signal(syscall.SIGHUP))
	u.Write(gate, "open", "")
	must(t, nohup.Wait())
}

func TestCancelDuringABuild(t *testing.T) {
	u := newUser(t)
	image := testrig.BusyboxImage(t)
	u.editShell("image: "+image, `build: {dockerfile_inline: "FROM `+image+`\nRUN sleep 601 # `+u.Home+`"}`)
	r := u.Start(u.shell, "finish never")
	r.Await("sleep 601")
	ctrlC(t, r)
	wantCode(t, r.Wait().Want(event.Cancelled, event.ReasonCancelled), 1)
	if len(world.Bodies[*event.Started](r)) > 0 || r.Result.Changes != nil {
		t.Errorf("something was launched\n%s", r)
	}
}

func TestClientCancels(t *testing.T) {
	for _, how := range []string{"Cancel", "context"} {
		t.Run(how, func(t *testing.T) {
			u := newUser(t)
			client := u.client()
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			run, err := client.Run(ctx, u.request(polite))
			must(t, err)
			stop := map[string]func(){"context": cancel, "Cancel": func() { must(t, client.Cancel(ctx, run.ID)) }}[how]
			_, result := follow(t, run.Events(), stop)
			wantResult(t, result, event.Cancelled, event.ReasonCancelled)
			wantText(t, diffOf(t, client, run.ID), "+work", "+tidied")
			must(t, client.Cancel(t.Context(), run.ID)) // harmless once it has ended
		})
	}
}

func TestCancelAtOnceLeavesNothing(t *testing.T) {
	u := newUser(t)
	client := u.client()
	run := u.start(client, u.request(forever))
	must(t, client.Kill(t.Context(), run.ID))
	_, result := follow(t, run.Events(), func() {})
	wantResult(t, result, event.Cancelled, event.ReasonCancelled)
	if !u.containerGone(run.ID) {
		t.Error("the container was left")
	}
}

func TestCloseEndsTheRunsFirst(t *testing.T) {
	u := newUser(t)
	client := u.client()
	// Longer than go-plugin waits before it kills.
	req := u.request(`trap 'sleep 3; echo tidied > tidied.txt; exit' TERM; ` + forever)
	req.Grace = plugin.Duration(hangTime)
	run := u.start(client, req)
	var closing sync.WaitGroup
	_, result := follow(t, run.Events(), func() { closing.Go(client.Close) })
	closing.Wait()
	wantResult(t, result, event.Cancelled, event.ReasonCancelled)
	wantText(t, u.Must("diff", run.ID), "+tidied")
	if _, err := client.Run(t.Context(), req); !errors.Is(err, plugin.ErrClosed) {
		t.Errorf("Run after Close: %v", err)
	}
}
