package remote_test

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
)

func overEachConnection(t *testing.T, test func(*testing.T, *user)) {
	t.Parallel()
	for name, connect := range map[string]func(*testing.T) *user{
		"socket": remoteUser, "tls": overTLS, "docker ssh": dockerOverSSH, "podman ssh": podmanOverSSH,
	} {
		t.Run(name, func(t *testing.T) { test(t, connect(t)) })
	}
}

// scripted runs /shelf/script. Its blanks are its id and its image.
const scripted = `apiVersion: swarmkit/v1
kind: ExecutorAdapter
metadata: {id: %s, name: Scripted, description: Runs a script and ignores its prompt.}
provenance: {authored_by: human, version: 1.0.0}
spec:
  launch:
    command:
      - sh
      - -c
      - |
        say() { printf '{"type":"say","text":"%%s"}\n' "$*"; }
        finish() { printf '{"type":"done","text":"%%s"}\n' "$*"; }
        . /shelf/script
    stdin: "{task.statement}"
  stream: {format: jsonl}
  event_map:
    - when: {type: say}
      emit: [{event: message, with: {text: $.text}}]
    - when: {type: done}
      emit: [{event: result, with: {status: success, output: $.text}}]
  sandbox: {kind: container, %s}
`

func TestARun(t *testing.T) {
	overEachConnection(t, func(t *testing.T, u *user) {
		input, shelf := u.Write(testrig.TempDir(t), "brief.txt", "briefed"), testrig.TempDir(t)
		book := u.Write(shelf, "book", "printed")
		u.Write(shelf, "script", sayVolume+`
			echo more >> README.md; echo new > new.txt; git_dir=$(ls .git/HEAD)
			for f in /shelf/book /shelf/new /inputs/task/brief.txt /paddock/init; do touch $f 2>&1 | grep -q Read-only || exit 3; done
			finish $(id -u) $git_dir $(cat /inputs/task/brief.txt) $(cat /shelf/book)`)
		adapter := u.Approve(fmt.Sprintf(scripted, "scripted", "image: "+testrig.BusyboxImage(t)))
		run := u.Run("--input", "task="+input, "--mount", shelf+":/shelf:ro", adapter, "task").Want(event.Success, "")
		wantText(t, run.Result.Output, "65532 .git/HEAD briefed printed")
		wantText(t, run.Diff(), " # Project\n+more\n", "+new\n")
		if read(book) != "printed" || read(filepath.Join(u.Repo, "README.md")) != "# Project\n" || !run.Result.Changes.AsOf.IsZero() {
			t.Errorf("the user's files have changed, or the diff is said to be old\n%s", run)
		}
		u.wantNothingLeft(run)
	})
}

func TestABuild(t *testing.T) {
	overEachConnection(t, func(t *testing.T, u *user) {
		id := "t" + strings.ToLower(rand.Text())
		u.Write(u.Repo, "Dockerfile", "FROM "+testrig.BusyboxImage(t)+"\nCOPY sent /sent\nRUN mkdir /shelf && cp /sent /shelf/script\n")
		u.Write(u.Repo, "sent", "finish "+id)
		adapter := u.Approve(fmt.Sprintf(scripted, id, "build: {dockerfile: Dockerfile}"))
		t.Cleanup(func() {
			var images []struct{ RepoTags []string }
			u.api(http.MethodGet, "/images/json", &images)
			for _, image := range images {
				if len(image.RepoTags) == 1 && strings.Contains(image.RepoTags[0], id) {
					u.api(http.MethodDelete, "/images/"+image.RepoTags[0], new(any))
				}
			}
		})
		wantText(t, u.Run(adapter, "task").Want(event.Success, "").Result.Output, id)
	})
}

const earlyWork = sayVolume + `echo early > early.txt; say ready; sleep 600`

func (u *user) awaitEarlyWork() {
	eventually(u.t, "the early work has come back", func() bool {
		found := false
		_ = filepath.WalkDir(u.State, func(name string, _ fs.DirEntry, _ error) error {
			found = found || filepath.Base(name) == "early.txt"
			return nil
		})
		return found
	})
}

func TestAKilledPlugin(t *testing.T) {
	overEachConnection(t, func(t *testing.T, u *user) {
		run := u.Start(u.Shell(""), earlyWork)
		run.Await(`"ready"`)
		u.awaitEarlyWork()
		must(t, syscall.Kill(u.PluginOf(run.Cmd.Process.Pid), syscall.SIGKILL))
		run.Wait().Want(event.Failure, event.ReasonPluginLost)
		wantText(t, run.Diff(), "+early")
		if run.Result.Changes.AsOf.IsZero() {
			t.Errorf("nothing says that later work may be missing\n%s", run)
		}
		eventually(t, "nothing is left on the engine", func() bool { return u.left(run) == nil })
	})
}

func TestAKilledContainer(t *testing.T) {
	overEachConnection(t, func(t *testing.T, u *user) {
		run := u.Start(u.Shell(""), earlyWork)
		run.Await(`"ready"`)
		u.awaitEarlyWork()
		u.api(http.MethodPost, "/containers/paddock-"+run.ID+"/kill", new(any))
		run.Wait().Want(event.Failure, event.ReasonSandboxDied)
		wantText(t, run.Diff(), "+early")
		if asOf := run.Result.Changes.AsOf; asOf.Before(run.Events[0].Time) || asOf.After(run.Events[len(run.Events)-1].Time) {
			t.Errorf("changes.as_of is not a time in the run\n%s", run)
		}
		u.wantNothingLeft(run)
	})
}
