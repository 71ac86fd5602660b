// Package lifecycle tests how runs start, stop and end: through the command line and the client, on a real engine.
package lifecycle

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"iter"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/world"
	"github.com/paddock-run/paddock/plugin"
)

// hangTime is far above what any step takes. It only turns a hang into a failure.
const hangTime = 2 * time.Minute

// Tasks that do some work, say "ready", and go on until they are stopped.
const (
	forever  = `echo work > work.txt; say ready; while :; do sleep 0.1; done`
	polite   = `trap 'echo tidied > tidied.txt; exit 0' TERM; ` + forever
	stubborn = `trap 'say ignored' TERM; ` + forever
)

// user is a world with an approved shell adapter.
type user struct {
	*world.World
	t     *testing.T
	shell string
}

func newUser(t *testing.T) *user {
	t.Helper()
	t.Parallel()
	w := world.New(t)
	return &user{w, t, w.Shell("")}
}

// editShell approves a copy of the shell adapter with one change.
func (u *user) editShell(old, replacement string) {
	u.t.Helper()
	source, err := os.ReadFile(u.shell)
	must(u.t, err)
	wantText(u.t, string(source), old)
	u.shell = u.Approve(strings.Replace(string(source), old, replacement, 1))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t *testing.T, got string, wanted ...string) {
	t.Helper()
	for _, text := range wanted {
		if !strings.Contains(got, text) {
			t.Errorf("no %q in %.2000q", text, got)
		}
	}
}

func wantCode(t *testing.T, r *world.Run, code int) {
	t.Helper()
	if r.Code != code {
		t.Errorf("exit status %d, want %d\n%s", r.Code, code, r)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(hangTime); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}

// askEngine makes one request about a run's container, and returns the status.
func (u *user) askEngine(method, run, rest string) int {
	u.t.Helper()
	client := http.Client{Timeout: hangTime, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", strings.TrimPrefix(u.Engine.Host, "unix://"))
		},
	}}
	req, err := http.NewRequestWithContext(u.t.Context(), method, "http://engine/containers/paddock-"+run+rest, nil)
	must(u.t, err)
	resp, err := client.Do(req)
	must(u.t, err)
	must(u.t, resp.Body.Close())
	return resp.StatusCode
}

func (u *user) containerGone(run string) bool {
	return u.askEngine(http.MethodGet, run, "/json") == http.StatusNotFound
}

// homeKept looks for the file that a task left with `touch ~/private`.
func (u *user) homeKept() (found bool) {
	must(u.t, filepath.WalkDir(u.State, func(_ string, entry fs.DirEntry, err error) error {
		found = found || err == nil && entry.Name() == "private"
		return nil
	}))
	return found
}

func awaitExit(t *testing.T, pid int) {
	t.Helper()
	eventually(t, fmt.Sprintf("process %d exits", pid), func() bool {
		fields := world.Stat(pid)
		return syscall.Kill(pid, 0) != nil || len(fields) > 0 && fields[0] == "Z"
	})
}

// client starts a plugin, which must print nothing.
func (u *user) client() *plugin.Client {
	u.t.Helper()
	var stderr bytes.Buffer
	client, err := plugin.Start(plugin.Options{Path: testrig.Binary(u.t, "paddock"), StateDir: u.State, Stderr: &stderr})
	must(u.t, err)
	u.t.Cleanup(func() {
		if client.Close(); stderr.Len() > 0 {
			u.t.Errorf("the plugin printed: %s", &stderr)
		}
	})
	return client
}

func (u *user) request(task string) plugin.Request {
	return plugin.Request{Adapter: u.shell, Task: task, Repo: u.Repo}
}

func (u *user) start(client *plugin.Client, req plugin.Request) *plugin.Run {
	u.t.Helper()
	run, err := client.Run(u.t.Context(), req)
	must(u.t, err)
	return run
}

// follow reads a whole run and holds it to the contract. It calls onReady when the harness says "ready".
func follow(t *testing.T, events iter.Seq2[event.Event, error], onReady func()) (all []event.Event, result *event.Result) {
	t.Helper()
	for e, err := range events {
		must(t, err)
		if all = append(all, e); result != nil || e.Seq != uint64(len(all)) {
			t.Fatalf("event %d is out of order: %+v", len(all), e)
		}
		if result, _ = e.Body.(*event.Result); isReady(e) {
			onReady()
		}
	}
	if result == nil {
		t.Fatalf("no result in %d events", len(all))
	}
	return all, result
}

func isReady(e event.Event) bool {
	message, ok := e.Body.(*event.Message)
	return ok && message.Text == "ready"
}

func awaitReady(t *testing.T, run *plugin.Run) {
	t.Helper()
	var last event.Body
	for e, err := range run.Events() {
		if must(t, err); isReady(e) {
			return
		}
		last = e.Body
	}
	t.Fatalf("the run ended early: %+v", last)
}

func wantResult(t *testing.T, result *event.Result, status event.Status, reason event.Reason) {
	t.Helper()
	if result == nil || result.Status != status || result.Reason != reason {
		t.Fatalf("want %s %s, got %.2000s", status, reason, fmt.Sprintf("%+v", result))
	}
}

func diffOf(t *testing.T, client *plugin.Client, run string) string {
	t.Helper()
	var diff strings.Builder
	must(t, client.Diff(t.Context(), run, &diff))
	return diff.String()
}
