package lifecycle_test

import (
	"encoding/json"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/world"
	"github.com/paddock-run/paddock/plugin"
)

// onHost is for what does not depend on a container. more is as [world.World.Shell] takes it.
func onHost(t *testing.T, more string) *world.World {
	t.Parallel()
	w := world.WithoutEngine(t)
	w.Adapter = w.Shell(more)
	return w
}

func wantHostLost(t *testing.T, w *world.World, detail string) {
	t.Helper()
	var info plugin.RunInfo
	assert.NoError(t, json.Unmarshal([]byte(w.Must("show", "--json", "last")), &info))
	if r := info.Result; r == nil || r.Status != event.Cancelled || r.Reason != event.ReasonHostLost || !r.Retryable || !strings.Contains(r.Detail, detail) {
		t.Errorf("got %+v", r)
	}
}

func TestAShellWhoseHostDiesIsNotCancelledByIt(t *testing.T) {
	w := onHost(t, "")
	cmd := w.Command("shell", "--runtime", "host", w.Adapter, "--", "sh", "-c", "echo up >up.txt; exec cat")
	cmd.Stdin = nil
	_, err := cmd.StdinPipe()
	assert.NoError(t, err, cmd.Start())
	w.AwaitFile(w.State, "up.txt", "up")
	child := w.PluginOf(cmd.Process.Pid)
	assert.NoError(t, cmd.Process.Kill())
	_ = cmd.Wait()
	world.AwaitExit(t, child)
	wantHostLost(t, w, "exited")
}

func TestAPluginThatIsToldToExitSaysSo(t *testing.T) {
	w := onHost(t, "")
	run := w.Start("--runtime", "host", w.Adapter, `say ready; exec sleep 600`)
	run.Await(`"ready"`)
	assert.NoError(t, syscall.Kill(w.PluginOf(run.Cmd.Process.Pid), syscall.SIGTERM))
	run.Wait()
	wantHostLost(t, w, "SIGTERM")
}

// leaveQueued starts each request behind a run that has the only place, and ends the plugin with signal.
func leaveQueued(t *testing.T, w *world.World, signal syscall.Signal, requests ...plugin.Request) (ids []string) {
	client, err := plugin.Start(plugin.Options{Path: testrig.Binary(t, "paddock"), StateDir: w.State, MaxRuns: 1})
	assert.NoError(t, err)
	defer client.Close()
	first, err := client.Run(t.Context(), hostRequest(w, `say ready; exec sleep 600`, ""))
	assert.NoError(t, err)
	world.Follow(t, first.Events(), func() {
		for _, req := range requests {
			run, err := client.Run(t.Context(), req)
			assert.NoError(t, err)
			ids = append(ids, run.ID)
		}
		assert.NoError(t, syscall.Kill(w.PluginOf(os.Getpid()), signal))
	})
	return ids
}

func hostRequest(w *world.World, task, resume string) plugin.Request {
	req := w.Request(task)
	if req.Runtime, req.Resume = "host", resume; resume != "" {
		req.Repo = ""
	}
	return req
}

const resumable = "  resume: {arg: [\"{resume.token}\"]}"

func TestARunThatWasStillQueuedIsResumed(t *testing.T) {
	for name, signal := range map[string]syscall.Signal{"host lost": syscall.SIGTERM, "plugin lost": syscall.SIGKILL} {
		t.Run(name, func(t *testing.T) {
			w := onHost(t, resumable)
			resume := func(run, task string) *world.Run {
				return w.Run("--runtime", "host", "--resume", run, w.Adapter, task).Want(event.Success, "")
			}
			const first, secret = `echo first >>log.txt`, "sk-0123456789abcdef"
			withSecret, inPlace := hostRequest(w, first+" # "+secret, ""), hostRequest(w, first, "")
			withSecret.Env = map[string]string{"API_TOKEN": secret}
			inPlace.Repo, inPlace.Workdir = "", testrig.TempDir(t)
			ended := w.Run("--runtime", "host", w.Adapter, `echo zeroth >log.txt; finish done`)
			queued := leaveQueued(t, w, signal, withSecret, inPlace, hostRequest(w, first, ended.ID), hostRequest(w, first+"; finish done", ""))
			assert.Nowhere(t, w.State, secret)
			w.Write(w.Repo, "README.md", "moved on\n")
			testrig.Git(t, w.Repo, "commit", "-qam", "Move on")

			const report = `finish $(cat log.txt README.md)`
			assert.Contains(t, w.Must("run", "--dry-run", "--runtime", "host", "--resume", queued[0], w.Adapter, report), "that run's task")
			run := resume(queued[0], report).WantWarning("that run's task")
			assert.Equal(t, run.Result.Output, "first # Project", "both tasks, on the commit that was asked for")
			assert.Equal(t, run.Result.ParentRunID, queued[0])
			assert.Contains(t, run.Diff(), "+first")
			assert.Equal(t, resume(queued[0], report).Result.Output, "first # Project", "the first task is given once")

			assert.Equal(t, resume(queued[1], `finish $(cat log.txt) $PWD`).Result.Output, "first "+inPlace.Workdir)
			assert.Equal(t, resume(queued[2], `finish $(cat log.txt)`).Result.Output, "zeroth first", "a resume that was queued")
			assert.Equal(t, resume(queued[3], first+"; finish done").Result.Changes.Insertions, 1, "lines from a task that is repeated")
		})
	}
}

func TestARefreshedLoginThatCannotGoBackWarns(t *testing.T) {
	w := onHost(t, `  auth:
    default: subscription
    modes:
      subscription: {credential_paths: [~/.agent]}`)
	login := func(access, refresh string) string {
		return `{"accessToken":"` + access + `-access-0123456789","refreshToken":"` + refresh + `-refresh-0123456789"}`
	}
	file := w.Write(w.Home, ".agent/login.json", login("old", "old"))
	rewrite := func(content string) string { return "echo '" + content + "' >~/.agent/login.json; " }
	for script, warns := range map[string]bool{"": false, rewrite(login("new", "old")): false, "rm ~/.agent/*;": false, rewrite(login("new", "new")): true} {
		run := w.Run("--runtime", "host", w.Adapter, script+"finish done").Want(event.Success, "")
		assert.Equal(t, run.Warned("~/.agent/login.json, and it was not copied back"), warns, script)
	}

	crashed := w.Start("--runtime", "host", w.Adapter, rewrite(login("new", "new"))+"say ready; exec sleep 600")
	crashed.Await(`"ready"`)
	crashed.KillPlugin().Wait().Want(event.Failure, event.ReasonPluginLost).WantWarning("yours may be spent")
	kept, _ := os.ReadFile(file)
	assert.Equal(t, string(kept), login("old", "old"))
}
