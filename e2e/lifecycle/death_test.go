package lifecycle

import (
	"net/http"
	"os"
	"sync"
	"syscall"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/plugin"
)

func TestKilledHost(t *testing.T) {
	u := newUser(t)
	r := u.Start(u.shell, `touch ~/private; `+polite)
	r.Await(`"ready"`)
	child := u.PluginOf(r.Cmd.Process.Pid)
	must(t, r.Cmd.Process.Kill())
	awaitExit(t, child)
	if !u.containerGone(r.ID) || u.homeKept() {
		t.Error("the container or the private home was left")
	}
	client := u.client()
	_, result := follow(t, client.Events(t.Context(), r.ID, 1), func() {})
	wantResult(t, result, event.Cancelled, event.ReasonCancelled)
	wantText(t, diffOf(t, client, r.ID), "+work", "+tidied")
}

func TestKilledPlugin(t *testing.T) {
	u := newUser(t)
	r := u.Start(u.shell, `touch ~/private; spend 0.25; `+forever)
	r.Await(`"ready"`)
	if !u.homeKept() {
		t.Fatal("the private home is not in the state directory")
	}
	must(t, syscall.Kill(u.PluginOf(r.Cmd.Process.Pid), syscall.SIGKILL))
	wantCode(t, r.Wait().Want(event.Failure, event.ReasonPluginLost), 1)
	if cost := r.Result.Usage.CostUSD; cost == nil || *cost != 0.25 || !r.Result.Retryable || r.Warned("outlived") {
		t.Errorf("want a retryable result that cost 0.25\n%s", r)
	}
	if u.homeKept() {
		t.Error("the private home was left")
	}
	wantText(t, r.Diff(), "+work")
	eventually(t, "the container is gone", func() bool { return u.containerGone(r.ID) })
}

// The first reader to notice closes the connection under the others.
func TestKilledPluginGivesEveryReaderTheResult(t *testing.T) {
	u := newUser(t)
	client := u.client()
	run := u.start(client, u.request(forever))
	awaitReady(t, run)
	child := u.PluginOf(os.Getpid())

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
					if _, ended = e.Body.(*event.Result); isReady(e) && syscall.Kill(child, 0) == nil {
						break
					}
				}
			}
		})
	}
	_, result := follow(t, run.Events(), func() { must(t, syscall.Kill(child, syscall.SIGKILL)) })
	readers.Wait()
	wantResult(t, result, event.Failure, event.ReasonPluginLost)
	wantText(t, diffOf(t, client, run.ID), "+work")
}

func TestCloseFinishesTheRunsOfAKilledPlugin(t *testing.T) {
	u := newUser(t)
	client := u.client()
	awaitReady(t, u.start(client, u.request(`touch ~/private; `+forever)))
	child := u.PluginOf(os.Getpid())
	must(t, syscall.Kill(child, syscall.SIGKILL))
	awaitExit(t, child)
	if client.Close(); u.homeKept() {
		t.Error("the private home was left")
	}
}

func TestResultComesFromTheClientWhenNoPluginStarts(t *testing.T) {
	u := newUser(t)
	launcher := u.Write(u.Home, "paddock", "#!/bin/sh\nrm \"$0\"\nexec '"+u.Command().Path+"' \"$@\"\n")
	must(t, os.Chmod(launcher, 0o700))
	var client *plugin.Client
	eventually(t, "no fork holds the launcher open", func() bool {
		client, _ = plugin.Start(plugin.Options{Path: launcher, StateDir: u.State})
		return client != nil
	})
	defer client.Close()
	run := u.start(client, u.request(forever))
	_, result := follow(t, run.Events(), func() { must(t, syscall.Kill(u.PluginOf(os.Getpid()), syscall.SIGKILL)) })
	wantResult(t, result, event.Failure, event.ReasonPluginLost)
	wantText(t, result.Detail, "another could not be started")
	wantText(t, diffOf(t, u.client(), run.ID), "+work")
}

func TestContainerRemovedUnderARun(t *testing.T) {
	u := newUser(t)
	r := u.Start(u.shell, forever)
	r.Await(`"ready"`)
	u.askEngine(http.MethodDelete, r.ID, "?force=true")
	wantCode(t, r.Wait().Want(event.Failure, event.ReasonSandboxDied), 1)
	if r.Result.ExitCode != nil || !r.Result.Retryable {
		t.Errorf("want a retryable result with no exit code\n%s", r)
	}
	wantText(t, r.Diff(), "+work")
}
