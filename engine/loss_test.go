package engine

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/link"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

var errEngineGone = fmt.Errorf("connection refused: %w", container.ErrUnavailable)

func TestALostSandboxSaysWhyAndKeepsItsWork(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		exit   container.Exit
		err    error
		reason event.Reason
		detail string
	}{
		"it died":             {container.Exit{Code: 2, Stderr: "first\nsecond"}, nil, event.ReasonSandboxDied, "status 2. first"},
		"init was OOM-killed": {container.Exit{Code: 137, OOM: true}, nil, event.ReasonOOM, "memory limit"},
		"its lease ran out":   {container.Exit{Code: link.SilentStatus}, nil, event.ReasonLinkLost, "heard nothing"},
		"the engine is gone":  {container.Exit{}, errEngineGone, event.ReasonEngineLost, "connection refused"},
		"the engine is vague": {container.Exit{}, errors.New("unknown"), event.ReasonLinkLost, ""},
		"it was evicted":      {container.Exit{Taken: container.ErrEvicted}, nil, event.ReasonEvicted, "evicted"},
		"it was deleted":      {container.Exit{Taken: container.ErrDeleted}, nil, event.ReasonPodDeleted, "deleted"},
	} {
		t.Run(name, func(t *testing.T) {
			run := newRig(t, "").start("finish early; " + worksAndWaits)
			run.await(ready)
			run.container().Kill(c.exit, c.err)
			result := run.want(event.Failure, c.reason).result
			assert.Contains(t, result.Detail, c.detail)
			assert.Equal(t, result.ExitCode, nil, "exit code")
			assert.Equal(t, result.Retryable, c.reason != event.ReasonOOM, "retryable")
			assert.Contains(t, run.diff(), "+work")
		})
	}
}

func TestASandboxLostDuringSetupLaunchesNothing(t *testing.T) {
	run := newRig(t, "").start("finish never", with(`"setup": ["echo work >work.txt; echo up; exec sleep 600"]`))
	run.await(`"detail":"up"`)
	run.container().Kill(container.Exit{Code: 1}, nil)
	assert.Contains(t, run.wantUnlaunched(event.ReasonSandboxDied).diff(), "+work")
}

func TestAFailedRemovalWarnsAndIsTriedAgainAtTheNextStart(t *testing.T) {
	u := newRig(t, "")
	u.runtime.OnRemove = func() error { return errors.New("device busy") }
	run := u.run(worksAndEnds).wantOutput("1").wantWarning("ask again at a later start: device busy")
	assert.Contains(t, run.diff(), "+work")
	u.newEngine(Config{}).Tidy()
	assert.Equal(t, run.container() != nil, true, "the container is left")

	u.runtime.OnRemove = nil
	u.newEngine(Config{}).Tidy()
	assert.Equal(t, run.container(), nil)
	assert.Equal(t, len(u.engine.history.Store.LeftContainers()), 0, "containers still to remove")
}

func TestOnlyAFailureOfTheEngineMakesTheNextRunConnectAgain(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		first func(*rig)
		dials int32
	}{
		"a harness fails": {func(u *rig) { u.run("exit 1").want(event.Failure, event.ReasonExitCode) }, 1},
		"an image is bad": {func(u *rig) {
			u.runtime.OnInspect = func(string) error { return errors.New("bad manifest") }
			u.wantNothingRan(event.ReasonImage, "bad manifest")
		}, 1},
		"it is gone at the image": {func(u *rig) {
			u.runtime.OnInspect = func(string) error { return errEngineGone }
			assert.Equal(u.t, u.wantNothingRan(event.ReasonEngine, "connection refused").result.Retryable, true, "retryable")
		}, 2},
		"it starts no container": {func(u *rig) {
			u.runtime.OnStart = func(container.Spec) error { return errors.New("no such runtime") }
			u.wantNothingRan(event.ReasonSandbox, "no such runtime")
		}, 2},
		"it applies no limit": {func(u *rig) {
			u.runtime.OnReady = func(r *link.Ready) { r.Limits.Pids = 0 }
			u.run("finish ok").wantOutput("ok")
		}, 2},
		"it is lost in a run": {func(u *rig) {
			run := u.start(worksAndWaits)
			run.await(ready)
			run.container().Kill(container.Exit{}, errEngineGone)
			run.want(event.Failure, event.ReasonEngineLost)
		}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			u := newRig(t, "")
			var dials atomic.Int32
			u.engine.history.Backends.Dial = func(context.Context, container.Endpoint) (container.Runtime, error) {
				dials.Add(1)
				return u.runtime, nil
			}
			c.first(u)
			u.runtime.OnInspect, u.runtime.OnStart, u.runtime.OnReady = nil, nil, nil
			u.run("finish ok").wantOutput("ok")
			assert.Equal(t, dials.Load(), c.dials, "connections")
		})
	}
}

func TestWithNoEngineNothingRuns(t *testing.T) {
	newRig(t, "").wantNothingRan(event.ReasonEngine, "none was found", func(req *request.Request) {
		req.Caller.Engine, req.Caller.EngineError = container.Endpoint{}, "none was found"
	})
}
