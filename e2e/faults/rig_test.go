//go:build linux

package faults

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/world"
	"github.com/paddock-run/paddock/plugin"
)

const (
	// hangTime is above the lease. It only turns a hang into a failure.
	hangTime = 5 * time.Minute
	secret   = "refresh-token-4f1d9c27b6e0"
)

// agent is a shell with a login and a conversation. It runs the line of its prompt that calls finish.
// $0 is "new" or "resume".
const agent = `apiVersion: swarmkit/v1
kind: ExecutorAdapter
metadata: {id: faults, name: Faults, description: Runs its task as a shell script.}
provenance: {authored_by: human, version: 1.0.0}
spec:
  launch:
    command:
      - sh
      - -c
      - |
        say() { printf '{"type":"say","text":"%s"}\n' "$*"; }
        finish() { printf '{"type":"done","text":"%s"}\n' "$*"; }
        eval "$(grep 'finish ')"
    stdin: "{task.statement}"
  resume: {new_arg: [new, "{session.id}"], arg: [resume, "{resume.token}"], paths: [~/.agent]}
  auth:
    default: subscription
    modes:
      subscription: {credential_paths: [~/.agent/login.json]}
  stream: {format: jsonl}
  event_map:
    - when: {type: say}
      emit: [{event: message, with: {text: $.text}}]
    - when: {type: done}
      emit: [{event: result, with: {status: success, output: $.text}}]
  sandbox: {kind: container, SOURCE}
`

// Pieces of tasks.
const (
	// edit also spreads the login about, as a careless harness would.
	edit = `echo edited > work.txt; echo remembered > ~/.agent/talk; tee /tmp/copy ~/.agent/copy < ~/.agent/login.json >&2; `
	// pause lasts until the test calls proceed.
	pause = `until [ -e /gate/proceed ]; do sleep 0.2; done; `
)

// user is a world with a login, whose engine is behind a relay.
type user struct {
	*world.World
	t       *testing.T
	adapter string
	gate    string // a directory that the sandbox sees
	socket  string // the engine's own
	relay   *relay
}

func newUser(t *testing.T) *user {
	t.Helper()
	u := &user{World: world.New(t), t: t, gate: testrig.TempDir(t)}
	u.Write(u.Home, ".agent/login.json", `{"refresh_token":"`+secret+`"}`)
	u.useEngine(strings.TrimPrefix(u.Engine.Host, "unix://"))
	return u
}

func (u *user) useEngine(socket string) {
	u.socket, u.relay = socket, newRelay(u.t, socket)
	u.Env[map[string]string{"docker": "DOCKER_HOST", "podman": "CONTAINER_HOST"}[u.Engine.Runtime]] = "unix://" + u.relay.socket
}

// approve takes the sandbox's image or build.
func (u *user) approve(source string) {
	u.adapter = u.Approve(strings.Replace(agent, "SOURCE", source, 1))
}

// args approves the plain adapter if there is none yet.
func (u *user) args(task string, flags ...string) []string {
	if u.adapter == "" {
		u.approve("image: " + testrig.BusyboxImage(u.t))
	}
	return append(flags, "--mount", u.gate+":/gate", u.adapter, task)
}

func (u *user) proceed() { u.Write(u.gate, "proceed", "") }

// withClient is one start of paddock.
func (u *user) withClient(use func(*plugin.Client)) {
	u.t.Helper()
	var stderr bytes.Buffer
	client, err := plugin.Start(plugin.Options{Path: testrig.Binary(u.t, "paddock"), StateDir: u.State, Stderr: &stderr})
	must(u.t, err)
	defer func() {
		if client.Close(); stderr.Len() > 0 {
			u.t.Errorf("the plugin printed: %s", &stderr)
		}
	}()
	use(client)
}

// replay follows a run to its one result, and holds seq to having no gap.
func replay(t *testing.T, client *plugin.Client, id string, from uint64) (events []event.Event) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), hangTime)
	defer cancel()
	for e, err := range client.Events(ctx, id, from) {
		if must(t, err); e.Seq != from+uint64(len(events)) {
			t.Fatalf("seq %d follows %d events from %d", e.Seq, len(events), from)
		}
		events = append(events, e)
	}
	return events
}

// ending is what a run must have come to.
type ending struct {
	status event.Status
	reason event.Reason
	edited bool // work.txt was written
	talked bool // by a harness, which has a conversation
}

// check starts paddock once more, and holds what is then left to every promise.
func (u *user) check(id string, want ending) {
	t := u.t
	t.Helper()
	u.withClient(func(client *plugin.Client) {
		events := replay(t, client, id, 1)
		last, _ := events[len(events)-1].MarshalJSON()
		if result, _ := events[len(events)-1].Body.(*event.Result); result == nil || result.Status != want.status || result.Reason != want.reason {
			t.Errorf("want %s %s, got %.1500s", want.status, want.reason, last)
		}
		stored, err := os.ReadFile(filepath.Join(u.State, "runs", id, "events.jsonl"))
		if must(t, err); bytes.Count(stored, []byte("\n")) != len(events) {
			t.Error("something follows the result")
		}
		var diff strings.Builder
		if err := client.Diff(t.Context(), id, &diff); want.edited && (err != nil || !strings.Contains(diff.String(), "+edited")) {
			t.Errorf("the diff lacks the edit: %v\n%s", err, &diff)
		}
	})
	if u.hasContainer(id) || len(processesOf(id)) > 0 {
		t.Errorf("the container is left, with the processes %v", processesOf(id))
	}
	if found := u.filesWithSecret(); len(found) > 0 {
		t.Errorf("the secret is in %q", found)
	}
	if found := u.litter(); len(found) > 0 {
		t.Errorf("left behind: %q", found)
	}
	if want.edited {
		answer := map[bool]string{false: "new edited", true: "resume edited remembered"}[want.talked]
		resumed := u.Run(u.args(`finish $0 $(cat work.txt ~/.agent/talk)`, "--resume", id)...).Want(event.Success, "")
		if resumed.Result.Output != answer {
			t.Errorf("the resume found %q, want %q", resumed.Result.Output, answer)
		}
	}
}

func (u *user) filesWithSecret() (found []string) {
	for _, dir := range []string{u.State, u.Env["TMPDIR"]} {
		must(u.t, filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				if data, _ := os.ReadFile(name); bytes.Contains(data, []byte(secret)) {
					found = append(found, name)
				}
			}
			return err
		}))
	}
	return found
}

// litter lists what only a live run may have.
func (u *user) litter() []string {
	found, _ := fs.Glob(os.DirFS(u.Env["TMPDIR"]), "*")
	for _, pattern := range []string{
		"active/*", "tmp/*", "locks/*.lock", "cache/tmp-*", "work/*/collect-*", "runs/*/sandbox", "runs/*/fingerprints", "runs/*/*.part", "runs/*/*.reserve",
	} {
		names, _ := fs.Glob(os.DirFS(u.State), pattern)
		found = append(found, names...)
	}
	return found
}

// onlyRun is for a run that may have printed nothing yet.
func (u *user) onlyRun() string {
	u.t.Helper()
	runs, err := os.ReadDir(filepath.Join(u.State, "runs"))
	if err != nil || len(runs) != 1 {
		u.t.Fatalf("want one run, got %v, %v", runs, err)
	}
	return runs[0].Name()
}

func (u *user) hasContainer(id string) bool {
	u.t.Helper()
	status, err := ask(u.socket, http.MethodGet, "/containers/paddock-"+id+"/json")
	must(u.t, err)
	return status != http.StatusNotFound
}

func clientOf(socket string) *http.Client {
	return &http.Client{Timeout: hangTime, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		},
	}}
}

// ask makes one request of Docker's API, which both engines serve.
func ask(socket, method, path string) (status int, err error) {
	req, err := http.NewRequest(method, "http://engine"+path, nil)
	if err != nil {
		return 0, err
	}
	resp, err := clientOf(socket).Do(req)
	if err != nil {
		return 0, err
	}
	return resp.StatusCode, resp.Body.Close()
}

// processesOf finds a run's processes by their mounts, whose sources may have been renamed or deleted.
func processesOf(id string) []int { return processesWith("mountinfo", id+"/sandbox/") }

func processesWith(file, text string) (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file)); bytes.Contains(data, []byte(text)) {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

func awaitExit(t *testing.T, pid int) {
	t.Helper()
	eventually(t, fmt.Sprintf("process %d exits", pid), func() bool {
		// The first thread is a zombie before the others have let go of the files.
		threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
		fields := world.Stat(pid)
		return len(fields) == 0 || fields[0] == "Z" && len(threads) < 2
	})
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(hangTime); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
