package engine

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/internal/backend"
	"github.com/paddock-run/paddock/engine/internal/collect"
	"github.com/paddock-run/paddock/engine/internal/job"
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
	runtime *fakeRuntime
	t       *testing.T
	// variables are the caller's environment variables.
	variables map[string]string
}

const (
	worksAndEnds  = `echo work >work.txt; finish 1`
	worksAndWaits = `echo work >work.txt; say ready; exec sleep 600`
	// ready is in the event that `say ready` makes.
	ready = `"text":"ready"`
	// key is an API key that is long enough to count as a secret.
	key = "sk-fake-0123456789abcdef"
)

func TestMain(m *testing.M) {
	log.SetOutput(io.Discard)          // where package panics writes the stacks of the bugs that these tests plant
	_ = flag.Set("test.parallel", "8") // more than most machines' default, since some tests wait for a timer
	os.Exit(m.Run())
}

// newRig also makes the test parallel. Its adapter has more YAML, and edits, as world.ShellYAML takes them.
func newRig(t *testing.T, more string, edits ...string) *rig {
	u := newRigWithoutAdapter(t)
	u.Adapter = u.approve(u.ShellYAML(more, edits...))
	return u
}

// newRigFor is newRig for an adapter of the test's own.
func newRigFor(t *testing.T, yaml string) *rig {
	u := newRigWithoutAdapter(t)
	u.Adapter = u.approve(yaml)
	return u
}

func newRigWithoutAdapter(t *testing.T) *rig {
	t.Parallel()
	u := &rig{World: world.WithoutEngine(t), t: t, variables: map[string]string{"PATH": os.Getenv("PATH")}}
	u.runtime = &fakeRuntime{Engine: container.Info{Name: "docker", Version: "fake", Arch: runtime.GOARCH, CgroupVersion: 2}, Dir: testrig.TempDir(t)}
	u.engine = u.newEngine(Config{})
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

// connectTo makes the engine reach another runtime, such as one that wraps the fake.
func (u *rig) connectTo(other container.Runtime) {
	u.engine.history.Backends.Dial = func(context.Context, container.Endpoint) (container.Runtime, error) { return other, nil }
}

func (u *rig) approve(yaml string) string {
	file := u.Write(testrig.TempDir(u.t), "adapter.yaml", yaml)
	candidate, err := u.engine.Adapter(u.t.Context(), file, u.Repo)
	assert.NoError(u.t, err)
	assert.NoError(u.t, candidate.Approve())
	return file
}

// An edit changes a request.
type edit = func(*request.Request)

// with sets fields by their JSON form, as in with(`"max_turns": %d`, 2).
func with(format string, args ...any) edit {
	return func(req *request.Request) {
		decoder := json.NewDecoder(strings.NewReader("{" + fmt.Sprintf(format, args...) + "}"))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(req); err != nil {
			panic(err)
		}
	}
}

func resuming(run string) edit { return with(`"repo": "", "resume": %q`, run) }

func inWorkdir(dir string) edit { return with(`"repo": "", "workdir": %q`, dir) }

var onHost = with(`"runtime": "host"`)

func (u *rig) request(task string, edits ...edit) request.Request {
	req := request.Request{
		Adapter: u.Adapter, Task: task, Repo: u.Repo, Timeout: request.Duration(testrig.HangTime),
		Caller: request.Caller{Home: u.Home, Variables: maps.Clone(u.variables), Engine: container.Endpoint{Runtime: "docker", Host: "unix:///fake.sock"}},
	}
	for _, edit := range edits {
		edit(&req)
	}
	return req
}

func (u *rig) start(task string, edits ...edit) *followed {
	u.t.Helper()
	id, err := u.engine.Start(u.t.Context(), u.request(task, edits...))
	assert.NoError(u.t, err)
	return u.follow(id)
}

func (u *rig) run(task string, edits ...edit) *followed {
	u.t.Helper()
	return u.start(task, edits...).wait()
}

// job stores a run, and leaves it to the test to carry out.
func (u *rig) job(task string, edits ...edit) job.Job {
	u.t.Helper()
	p, err := u.engine.plan(u.t.Context(), u.request(task, edits...))
	assert.NoError(u.t, err)
	j, err := u.engine.store(p, kind{hasTask: true})
	assert.NoError(u.t, err)
	u.t.Cleanup(j.Events.Stop.Release)
	return j
}

// gate returns a piece of script that waits until the test calls open.
func (u *rig) gate() (wait string, open func()) {
	dir := testrig.TempDir(u.t)
	return "until [ -e " + dir + "/open ]; do sleep 0.05; done; ", func() { u.Write(dir, "open", "") }
}

// wantRefusal holds a request to getting no run, and an error of that class that holds text.
func (u *rig) wantRefusal(class error, text string, edits ...edit) {
	u.t.Helper()
	id, err := u.engine.Start(u.t.Context(), u.request("finish never", edits...))
	assert.Equal(u.t, id, "", "the run")
	wantError(u.t, err, class, text)
}

// preflight returns a line for each check, such as "ok binary: sh".
func (u *rig) preflight(edits ...edit) (report string) {
	u.t.Helper()
	checks, err := u.engine.Preflight(u.t.Context(), u.request("", edits...))
	assert.NoError(u.t, err)
	for _, check := range checks {
		outcome := "failed"
		if check.OK {
			outcome = "ok"
		}
		report += fmt.Sprintf("%s %s: %s\n", outcome, check.Name, check.Detail)
	}
	return report
}

// shell runs a command in a shell's place, and returns what it printed. The run has been waited for.
func (u *rig) shell(asked request.Shell, stdin string, edits ...edit) (run *followed, stdout, stderr string) {
	u.t.Helper()
	shell, err := u.engine.OpenShell(u.t.Context(), u.request("", edits...), asked)
	assert.NoError(u.t, err)
	var typing sync.WaitGroup
	defer typing.Wait()
	typing.Go(func() {
		shell.Input([]byte(stdin))
		shell.EndInput()
	})
	assert.NoError(u.t, shell.Relay(u.t.Context(), func(piece ShellOutput) error {
		stdout, stderr = stdout+string(piece.Stdout), stderr+string(piece.Stderr)
		return nil
	}))
	return u.follow(shell.ID()).wait(), stdout, stderr
}

func (u *rig) wantEmpty(dirs ...string) {
	u.t.Helper()
	storedRig{u.engine, u.t}.wantEmpty(dirs...)
}

func wantError(t *testing.T, err, class error, text string) {
	t.Helper()
	if !errors.Is(err, class) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q with %q", err, class, text)
	}
}

func inOrder(t *testing.T, text string, parts ...string) {
	t.Helper()
	rest, found := text, false
	for _, part := range parts {
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("no %q in its place in:\n%s", part, text)
		}
	}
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

// wantOutput waits for a success with that answer.
func (f *followed) wantOutput(output string) *followed {
	f.rig.t.Helper()
	if f.want(event.Success, "").result.Output != output {
		f.rig.t.Fatalf("want the answer %q:\n%s", output, f)
	}
	return f
}

// wantUnlaunched waits for a failure that came before the launch.
func (f *followed) wantUnlaunched(reason event.Reason) *followed {
	f.rig.t.Helper()
	if len(bodies[*event.Started](f.want(event.Failure, reason))) > 0 {
		f.rig.t.Errorf("the harness was launched:\n%s", f)
	}
	return f
}

// bodies returns the events of one type that have been read, such as *event.Egress.
func bodies[B event.Body](f *followed) []B { return world.Bodies[B](&world.Run{Events: f.events}) }

func (f *followed) warned(text string) bool { return (&world.Run{Events: f.events}).Warned(text) }

func (f *followed) wantWarning(text string) *followed {
	f.rig.t.Helper()
	if !f.warned(text) {
		f.rig.t.Errorf("no warning holds %q:\n%s", text, f)
	}
	return f
}

func (f *followed) answer(answer request.Answer) {
	f.rig.t.Helper()
	assert.NoError(f.rig.t, f.rig.engine.Answer(f.id, answer))
}

func (f *followed) awaitApproval() *event.ApprovalRequested {
	f.rig.t.Helper()
	return f.await(`"type":"approval_requested"`).Body.(*event.ApprovalRequested)
}

// cancel waits for the run to end as cancelled.
func (f *followed) cancel() *followed {
	f.rig.t.Helper()
	assert.NoError(f.rig.t, f.rig.engine.Cancel(f.id, false))
	return f.want(event.Cancelled, event.ReasonCancelled)
}

func (f *followed) container() *fakeContainer {
	return f.rig.runtime.Container(backend.ContainerName(f.id))
}

func (f *followed) diff() string {
	f.rig.t.Helper()
	return f.artifact(collect.RefDiff)
}

func (f *followed) artifact(ref string) string {
	f.rig.t.Helper()
	var content strings.Builder
	assert.NoError(f.rig.t, f.rig.engine.Artifact(f.id, ref, &content))
	return content.String()
}

// String is the events so far, as JSON lines.
func (f *followed) String() string {
	var text strings.Builder
	for _, e := range f.events {
		_ = json.NewEncoder(&text).Encode(e)
	}
	return text.String()
}
