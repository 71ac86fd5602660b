package lifecycle

import (
	"net/http"
	"os"
	"sync"
	"syscall"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/world"
	"github.com/paddock-run/paddock/plugin"
)

func TestKilledHost(t *testing.T) {
	w := world.Parallel(t)
	r := w.Start(w.Adapter, `touch ~/private; `+polite)
	r.Await(`"ready"`)
	child := w.PluginOf(r.Cmd.Process.Pid)
	assert.NoError(t, r.Cmd.Process.Kill())
	world.AwaitExit(t, child)
	if w.HasContainer(r.ID) || homeKept(w) {
		t.Error("the container or the private home was left")
	}
	client := w.Client()
	_, result := world.Follow(t, client.Events(t.Context(), r.ID, 1), nil)
	wantResult(t, result, event.Cancelled, event.ReasonHostLost)
	assert.Contains(t, client.DiffOf(r.ID), "+work", "+tidied")
}

func TestKilledPlugin(t *testing.T) {
	w := world.Parallel(t)
	r := w.Start(w.Adapter, `touch ~/private; spend 0.25; `+forever)
	r.Await(`"ready"`)
	if !homeKept(w) {
		t.Fatal("the private home is not in the state directory")
	}
	r.KillPlugin().Wait().Want(event.Failure, event.ReasonPluginLost).WantCode(1)
	if cost := r.Result.Usage.CostUSD; cost == nil || *cost != 0.25 || !r.Result.Usage.Partial || !r.Result.Retryable || r.Warned("outlived") {
		t.Errorf("want a retryable result that cost at least 0.25\n%s", r)
	}
	if homeKept(w) {
		t.Error("the private home was left")
	}
	assert.Contains(t, r.Diff(), "+work")
	testrig.Eventually(t, "the container is gone", func() bool { return !w.HasContainer(r.ID) })
}

// The first reader to notice closes the connection under the others.
func TestKilledPluginGivesEveryReaderTheResult(t *testing.T) {
	w := world.Parallel(t)
	client := w.Client()
	run := client.Start(w.Request(forever))
	awaitReady(t, run)
	child := w.PluginOf(os.Getpid())

	var readers sync.WaitGroup
	for range 8 {
		readers.Go(func() {
			for ended := false; !ended; {
				for e, err := range run.Events() {
					if err != nil {
						t.Errorf("a reader got %v", err)
						return
					}
					// Starting over keeps calls in flight at every stage.
					if _, ended = e.Body.(*event.Result); world.IsReady(e) && syscall.Kill(child, 0) == nil {
						break
					}
				}
			}
		})
	}
	_, result := world.Follow(t, run.Events(), func() { assert.NoError(t, syscall.Kill(child, syscall.SIGKILL)) })
	readers.Wait()
	wantResult(t, result, event.Failure, event.ReasonPluginLost)
	assert.Contains(t, client.DiffOf(run.ID), "+work")
}

func TestCloseFinishesTheRunsOfAKilledPlugin(t *testing.T) {
	w := world.Parallel(t)
	client := w.Client()
	awaitReady(t, client.Start(w.Request(`touch ~/private; `+forever)))
	child := w.PluginOf(os.Getpid())
	assert.NoError(t, syscall.Kill(child, syscall.SIGKILL))
	world.AwaitExit(t, child)
	if client.Close(); homeKept(w) {
		t.Error("the private home was left")
	}
}

func TestResultComesFromTheClientWhenNoPluginStarts(t *testing.T) {
	w := world.Parallel(t)
	launcher := w.Write(w.Home, "paddock", "#!/bin/sh\nrm \"$0\"\nexec '"+w.Command().Path+"' \"$@\"\n")
	assert.NoError(t, os.Chmod(launcher, 0o700))
	var client *plugin.Client
	testrig.Eventually(t, "no fork holds the launcher open", func() bool {
		client, _ = plugin.Start(plugin.Options{Path: launcher, StateDir: w.State})
		return client != nil
	})
	defer client.Close()
	run, err := client.Run(t.Context(), w.Request(forever))
	assert.NoError(t, err)
	_, result := world.Follow(t, run.Events(), func() { assert.NoError(t, syscall.Kill(w.PluginOf(os.Getpid()), syscall.SIGKILL)) })
	wantResult(t, result, event.Failure, event.ReasonPluginLost)
	assert.Contains(t, result.Detail, "another could not be started")
	assert.Contains(t, w.Client().DiffOf(run.ID), "+work")
}

func TestContainerRemovedUnderARun(t *testing.T) {
	w := world.Parallel(t)
	r := w.Start(w.Adapter, forever)
	r.Await(`"ready"`)
	w.Engine.API(t, http.MethodDelete, "/containers/paddock-"+r.ID+"?force=true", nil)
	r.Wait().Want(event.Failure, event.ReasonSandboxDied).WantCode(1)
	if r.Result.ExitCode != nil || !r.Result.Retryable {
		t.Errorf("want a retryable result with no exit code\n%s", r)
	}
	assert.Contains(t, r.Diff(), "+work")
}
