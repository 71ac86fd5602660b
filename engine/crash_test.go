package engine

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"log"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

// inProcess is a user whose engine is in the test's own process, where a run can be given a bug.
type inProcess struct {
	*world.World
	*Engine
	t *testing.T
}

func newInProcess(t *testing.T, w *world.World) inProcess {
	log.SetOutput(io.Discard)
	t.Cleanup(func() { log.SetOutput(os.Stderr) })
	paddock := testrig.Binary(t, "paddock")
	w.Adapter = w.Shell("")
	e, err := New(Config{StateDir: w.State, HelperDir: strings.TrimSuffix(paddock, "/paddock"), HostInit: []string{paddock, "host-init"}})
	assert.NoError(t, err)
	t.Cleanup(e.Shutdown)
	return inProcess{w, e, t}
}

// store makes a run as far as it is made before it is admitted.
func (u inProcess) store(task string) *run {
	req := request.Request{Adapter: u.World.Adapter, Task: task, Repo: u.Repo, Runtime: runtimeHost}
	if engine := u.World.Engine; engine.Runtime != "" {
		req.Runtime, req.Caller.Engine = "", container.Endpoint{Runtime: engine.Runtime, Host: engine.Host}
	}
	p, err := u.plan(u.t.Context(), req)
	assert.NoError(u.t, err)
	journal, err := u.Engine.store.Create(p.record())
	assert.NoError(u.t, err)
	return newRun(u.Engine, p, journal)
}

func (u inProcess) launch(r *run) *run {
	_, err := u.admit(func() (*run, error) { return r, nil })
	assert.NoError(u.t, err)
	return r
}

// result holds the run to the contract: one result, last, and no private home.
func (u inProcess) result(r *run) *event.Result {
	<-r.ended
	_, result := world.Follow(u.t, u.EventsSoFar(r.journal.ID, 1), nil)
	if _, err := os.Stat(r.scratch("home")); !errors.Is(err, fs.ErrNotExist) {
		u.t.Errorf("the private home: %v", err)
	}
	return result
}

func (u inProcess) diff(r *run) string {
	var diff bytes.Buffer
	assert.NoError(u.t, u.Artifact(r.journal.ID, refDiff, &diff))
	return diff.String()
}

type brokenSchema struct{}

func (brokenSchema) Validate(*jsonschema.ValidatorContext, any) { panic("a bug") }

const (
	worksAndEnds  = `echo work >work.txt; finish 1`
	worksAndWaits = `echo work >work.txt; while sleep 0.05; do say more; done`
)

// whileItTalks makes the reading of the harness's next line panic.
func whileItTalks(u inProcess, r *run) {
	r.onFault = func(*outcome) { panic("a bug") }
	u.launch(r)
	u.AwaitFile(r.journal.WorkspaceDir(), "work.txt", "work")
	r.journal.Limit(0)
}

func TestAPanicEndsOnlyItsRun(t *testing.T) {
	u := newInProcess(t, world.WithoutEngine(t))
	bystander := u.launch(u.store(`until test -e ` + u.Home + `/go; do sleep 0.05; done; finish survived`))
	for name, c := range map[string]struct {
		task  string
		start func(inProcess, *run)
		diff  string
	}{
		"before the checkout":    {worksAndEnds, func(u inProcess, r *run) { r.launch = nil; u.launch(r) }, ""},
		"in reading the harness": {worksAndWaits, whileItTalks, "+work"},
		"in another goroutine": {worksAndWaits, func(u inProcess, r *run) {
			u.launch(r)
			u.AwaitFile(r.journal.WorkspaceDir(), "work.txt", "work")
			go r.guard(func() { panic("a bug") })()
		}, "+work"},
		"in the teardown": {worksAndEnds, func(u inProcess, r *run) { r.onTeardown(func() error { panic("a bug") }); u.launch(r) }, "+work"},
		"in judging the answer": {worksAndEnds, func(u inProcess, r *run) {
			r.schema = &jsonschema.Schema{Extensions: []jsonschema.SchemaExt{brokenSchema{}}}
			u.launch(r)
		}, "+work"},
	} {
		t.Run(name, func(t *testing.T) {
			u := inProcess{u.World, u.Engine, t}
			r := u.store(c.task)
			c.start(u, r)
			result := u.result(r)
			if result.Status != event.Failure || result.Reason != event.ReasonPanic || result.Retryable {
				t.Errorf("got %+v", result)
			}
			assert.Contains(t, result.Detail, "paddock has a bug", ".go:")
			if c.diff != "" {
				assert.Contains(t, u.diff(r), c.diff)
			}
		})
	}
	u.Write(u.Home, "go", "")
	assert.Equal(t, u.result(bystander).Output, "survived")
	if !u.places.TryAcquire(defaultMaxRuns) {
		t.Error("a run kept its place")
	}
}

func TestAPanicRemovesTheContainer(t *testing.T) {
	if testrig.Engine(t).Runtime == runtimeKubernetes {
		t.Skip("a pod's files come back only at intervals")
	}
	u := newInProcess(t, world.New(t))
	r := u.store(worksAndWaits)
	whileItTalks(u, r)
	assert.Equal(t, u.result(r).Reason, event.ReasonPanic)
	assert.Equal(t, u.HasContainer(r.journal.ID), false, "the container is left")
	assert.Contains(t, u.diff(r), "+work")
}

func TestARunThatCannotWriteItsResultIsRecovered(t *testing.T) {
	u := newInProcess(t, world.WithoutEngine(t))
	r := u.store(worksAndEnds)
	r.scrub = nil // so each event panics, the result too
	assert.Equal(t, u.result(u.launch(r)).Reason, event.ReasonPluginLost)
}

func TestASlowDiskHoldsUpOnlyTheRunBeingStored(t *testing.T) {
	u := newInProcess(t, world.WithoutEngine(t))
	going, late := u.launch(u.store(worksAndWaits)), u.store(worksAndWaits)
	storing, admitted := make(chan struct{}), make(chan error)
	go func() {
		_, err := u.admit(func() (*run, error) {
			close(storing)
			select {
			case <-going.ended:
			case <-time.After(time.Minute):
				return nil, context.DeadlineExceeded
			}
			return late, nil
		})
		admitted <- err
	}()
	<-storing
	u.HostLost(errors.New("gone"))
	assert.Equal(t, late.journal.Active(), false, "the shutdown did not wait for the run being stored")
	assert.NoError(t, <-admitted)
	for _, r := range []*run{going, late} {
		if result := u.result(r); result.Status != event.Cancelled || result.Reason != event.ReasonHostLost || !result.Retryable {
			t.Errorf("got %+v", result)
		}
	}
}
