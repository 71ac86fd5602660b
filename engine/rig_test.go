package engine

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/internal/backend"
	"github.com/paddock-run/paddock/engine/internal/collect"
	"github.com/paddock-run/paddock/engine/internal/enginetest"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

// rig is a user whose engine is in the test's own process, on a fake runtime. The harness is this
// machine's sh, and its task is a script that can call say, spend and finish (see world.ShellYAML).
type rig struct {
	*world.World
	engine  *Engine
	runtime *enginetest.Runtime
	t       *testing.T
}

// newRig also makes the test parallel. Its adapter has more YAML, and edits, as world.ShellYAML takes them.
func newRig(t *testing.T, more string, edits ...string) *rig {
	t.Parallel()
	u := &rig{World: world.WithoutEngine(t), t: t}
	u.runtime = &enginetest.Runtime{Engine: container.Info{Name: "docker", Version: "fake", Arch: runtime.GOARCH, CgroupVersion: 2}, Dir: testrig.TempDir(t)}
	u.engine = u.newEngine(Config{})
	u.Adapter = u.approve(u.ShellYAML(more, edits...))
	return u
}

// newEngine is another plugin on the same state directory and runtime.
func (u *rig) newEngine(config Config) *Engine {
	init := testrig.Binary(u.t, "paddock-init")
	config.StateDir, config.HelperDir, config.HostInit = u.State, filepath.Dir(init), []string{init}
	e, err := New(config)
	assert.NoError(u.t, err)
	e.history.Backends.Dial = func(context.Context, container.Endpoint) (container.Runtime, error) { return u.runtime, nil }
	u.t.Cleanup(e.Shutdown)
	return e
}

func (u *rig) approve(yaml string) string {
	file := u.Write(testrig.TempDir(u.t), "adapter.yaml", yaml)
	candidate, err := u.engine.Adapter(u.t.Context(), file, u.Repo)
	assert.NoError(u.t, err)
	assert.NoError(u.t, candidate.Approve())
	return file
}

func (u *rig) request(task string, edits ...func(*request.Request)) request.Request {
	req := request.Request{
		Adapter: u.Adapter, Task: task, Repo: u.Repo, Timeout: request.Duration(testrig.HangTime),
		Caller: request.Caller{Home: u.Home, Engine: container.Endpoint{Runtime: "docker", Host: "unix:///fake.sock"}},
	}
	for _, edit := range edits {
		edit(&req)
	}
	return req
}

func (u *rig) start(task string, edits ...func(*request.Request)) *followed {
	u.t.Helper()
	id, err := u.engine.Start(u.t.Context(), u.request(task, edits...))
	assert.NoError(u.t, err)
	return u.follow(id)
}

func (u *rig) run(task string, edits ...func(*request.Request)) *followed {
	u.t.Helper()
	return u.start(task, edits...).wait()
}

// followed is a run whose events are being read. Its fields are complete after wait.
type followed struct {
	rig    *rig
	lines  *bufio.Reader
	id     string
	events []event.Event
	result *event.Result
}

func (u *rig) follow(id string) *followed {
	r, w := io.Pipe()
	ctx, cancel := context.WithTimeout(u.t.Context(), testrig.HangTime)
	u.t.Cleanup(func() { cancel(); _ = r.Close() })
	go func(e *Engine) { _ = w.CloseWithError(e.Events(ctx, id, 1, bufio.NewWriter(w))) }(u.engine)
	return &followed{rig: u, id: id, lines: bufio.NewReader(r)}
}

// await reads events up to the first whose JSON holds text.
func (f *followed) await(text string) event.Event {
	f.rig.t.Helper()
	for f.result == nil {
		line, err := f.lines.ReadBytes('\n')
		var e event.Event
		assert.NoError(f.rig.t, err, json.Unmarshal(line, &e))
		f.events = append(f.events, e)
		assert.Equal(f.rig.t, e.Seq, uint64(len(f.events)), "seq")
		if f.result, _ = e.Body.(*event.Result); bytes.Contains(line, []byte(text)) {
			return e
		}
	}
	f.rig.t.Fatalf("no event holds %s:\n%s", text, f)
	return event.Event{}
}

// wait holds the run to the contract: one result, last, and no private home or container after it.
func (f *followed) wait() *followed {
	f.rig.t.Helper()
	for f.result == nil {
		f.await("")
	}
	_, err := f.lines.ReadByte()
	assert.Equal(f.rig.t, err, io.EOF, "after the result")
	assert.Absent(f.rig.t, f.rig.State, "runs", f.id, "sandbox")
	if f.rig.runtime.OnRemove == nil && f.container() != nil {
		f.rig.t.Error("the container is left")
	}
	return f
}

func (f *followed) want(status event.Status, reason event.Reason) *followed {
	f.rig.t.Helper()
	if f.wait(); f.result.Status != status || f.result.Reason != reason {
		f.rig.t.Fatalf("want %s %s:\n%s", status, reason, f)
	}
	return f
}

func (f *followed) container() *enginetest.Container {
	return f.rig.runtime.Container(backend.ContainerName(f.id))
}

func (f *followed) diff() string {
	f.rig.t.Helper()
	var diff strings.Builder
	assert.NoError(f.rig.t, f.rig.engine.Artifact(f.id, collect.RefDiff, &diff))
	return diff.String()
}

// String is the events so far, as JSON lines.
func (f *followed) String() string {
	var text strings.Builder
	for _, e := range f.events {
		_ = json.NewEncoder(&text).Encode(e)
	}
	return text.String()
}
