package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/images/store"
	"github.com/paddock-run/paddock/internal/errs/panics"
	"github.com/paddock-run/paddock/internal/git/worktree"
	"github.com/paddock-run/paddock/internal/link"
	"github.com/paddock-run/paddock/internal/state/runstore"
)

// prepareTimeout bounds a pull, build or checkout that hangs. The run's own clock starts at launch.
const prepareTimeout = time.Hour

// run is a plan being carried out. Only stop, hurry and the recorder are for other goroutines.
type run struct {
	*plan
	*recorder
	engine *Engine

	ctx     context.Context // ends, with an *outcome, when the run is to stop
	cancel  context.CancelCauseFunc
	ended   chan struct{} // closed once the result is stored
	hurried chan struct{}
	hurry   func() // skips the grace period

	user        user
	backend     *connection // nil on the host
	image       store.Image
	workspace   *worktree.Workspace
	box         container.Container
	link        *link.Link
	loss        *outcome // why it ended, once that has been asked
	copies      *copies  // nil if the sandbox shares this machine's files
	uid         int      // as init reports it
	held        *event.Limits
	disk        diskWatch
	undo        []func() error
	checks      []request.Check
	fresh       freshTokens
	setupOutput string // the end of it, if a command failed
	touched     bool   // something has run in the workspace
	// signallers end at the latest with the link.
	signallers sync.WaitGroup
	network
}

func newRun(e *Engine, p *plan, journal *runstore.Journal) *run {
	r := &run{plan: p, engine: e, user: p.chooseUser(), hurried: make(chan struct{}), ended: make(chan struct{})}
	r.ctx, r.cancel = context.WithCancelCause(context.Background())
	r.hurry = sync.OnceFunc(func() { close(r.hurried) })
	r.recorder = newRecorder(journal, &p.secrets, r.stop)
	r.trace = r.beginTrace()
	return r
}

// stop ends the run early. The first reason given is the one that counts.
func (r *run) stop(why *outcome) { r.cancel(why) }

// stopped is why the run was stopped, or nil.
func (r *run) stopped() *outcome {
	why, _ := errors.AsType[*outcome](context.Cause(r.ctx))
	return why
}

// execute goes through every phase, and always ends with a result.
func (r *run) execute() {
	var watcher sync.WaitGroup
	watcher.Go(r.guard(r.watchForCancel))

	err := r.awaitPlace()
	if err == nil {
		defer r.engine.places.Release(1)
	}
	result := r.survive(func() (result *event.Result) {
		var h *harness
		if err == nil {
			err = r.prepare()
		}
		if err == nil {
			h, err = r.work()
		}
		_ = r.trace.Phase("collect", func() error {
			result = r.collect(h, err)
			return nil
		})
		return result
	})
	if r.backend != nil {
		r.releaseEngine(result.Reason)
	}
	r.cancel(nil)
	watcher.Wait()
	result.Duration = max(0, time.Since(r.journal.Created)).Round(time.Millisecond).Seconds()
	r.finish(result)
}

// collect removes the sandbox and saves what it left. With no harness, err says why there was none.
func (r *run) collect(h *harness, err error) *event.Result {
	r.teardown()
	r.signallers.Wait()
	r.settleDisk(h)
	err = r.settleCopies(h, err)
	wasFull := r.engine.stateIsFull()
	// First, so that tokens made during the run are known when the diff is searched for secrets.
	leaveHome(r.recorder, h != nil)
	var result *event.Result
	if h == nil {
		result = r.abandon(err)
		r.addShellEnding(result)
	} else {
		result = r.conclude(h)
	}
	blameFullDisk(result, wasFull)
	r.addRecords(result)
	countRaw(r.recorder) // after the report, whose usage stores the session too
	result.Limits, result.ParentRunID = r.heldLimits(), r.journal.Parent
	return result
}

// work is all that happens inside the sandbox. It returns no harness unless one was launched.
func (r *run) work() (h *harness, err error) {
	limit := time.Duration(r.Timeout)
	clock := time.AfterFunc(limit, r.guard(func() {
		r.stop(&outcome{event.BudgetExceeded, event.ReasonWallClock, fmt.Sprintf("still running after %v; --timeout sets the limit", limit)})
	}))
	defer clock.Stop()
	if r.preflight {
		return nil, r.checkSandbox()
	}
	if err := r.watchDisk(); err != nil {
		return nil, err
	}
	if err := r.checkVersion(); err != nil {
		return nil, err
	}
	if len(r.Setup) > 0 {
		if err := r.trace.SandboxPhase("setup", r.runSetup); err != nil {
			return nil, err
		}
	}
	if r.shell != nil {
		return nil, r.trace.SandboxPhase("shell", r.runShell)
	}
	err = r.trace.SandboxPhase("harness", func() error {
		h, err = r.runHarness()
		return err
	})
	return h, err
}

// watchForCancel hears `paddock cancel` from another process.
func (r *run) watchForCancel() {
	if r.journal.WaitForCancel(r.ctx) == nil {
		r.stop(cancelled)
	}
}

// prepare makes the sandbox. The image and the checkout do not wait for each other.
func (r *run) prepare() error {
	for _, warning := range slices.Concat(r.adapter.Warnings, r.launch.Warnings, r.notes) {
		r.warn("%s", warning)
	}
	switch found, err := r.findCredential(); {
	case err == nil:
		r.passed("credential", found)
	case r.preflight: // which goes on, to say all that is wrong at once
		r.checks = append(r.checks, request.Check{Name: "credential", Detail: err.Error()})
	case r.shell != nil: // which may be for something else than the harness
		r.warn("%v. The shell opens without one", err)
	default:
		return failed(event.ReasonAuth, err)
	}
	ctx, cancel := context.WithTimeoutCause(r.ctx, prepareTimeout, fmt.Errorf("no sandbox after %v", prepareTimeout))
	defer cancel()
	group, groupCtx := errgroup.WithContext(ctx)
	if !r.onHost() {
		group.Go(panics.Guard(func() error { return r.trace.Phase("image", func() error { return r.prepareImage(groupCtx) }) }))
	}
	group.Go(panics.Guard(func() error {
		// Not groupCtx, which ends before the workspace has its warnings.
		defer context.AfterFunc(groupCtx, cancel)()
		return blame(event.ReasonWorkspace, r.trace.Phase("workspace", func() error { return r.prepareWorkspace(ctx) }))
	}))
	if err := group.Wait(); err != nil {
		return err
	}
	err := blame(event.ReasonSandbox, r.trace.Phase("sandbox", func() error {
		if err := r.prepareLaunch(ctx); err != nil {
			return blame(event.ReasonWorkspace, err)
		}
		if r.onHost() {
			return r.startOnHost(ctx)
		}
		return r.startContainer(ctx)
	}))
	if err == nil && !r.reopens {
		for _, warning := range r.workspace.Warnings() {
			r.warn("%s", warning)
		}
	}
	return err
}

func (r *run) prepareImage(ctx context.Context) (err error) {
	if r.backend, err = r.engine.runtimes.connect(ctx, r.Request); err != nil {
		return failed(event.ReasonEngine, err)
	}
	if r.onCluster() {
		r.image.ID, err = r.podImage()
		return blame(event.ReasonImage, err)
	}
	if err := r.checkEngineSocket(); err != nil {
		return failed(event.ReasonSandbox, err)
	}
	r.image, err = r.engine.ensureImage(ctx, r.plan, r.backend, func(step *event.Progress) { r.emit(event.FromPaddock, step) })
	if err != nil && ctx.Err() == nil {
		// A pull or build does not tell a dead engine from a bad image. Any other question does.
		if _, gone := r.backend.images.InspectImage(ctx, "localhost/paddock/none:none"); errors.Is(gone, container.ErrUnavailable) {
			return failed(event.ReasonEngine, err)
		}
	}
	return blame(event.ReasonImage, err)
}

func (r *run) prepareWorkspace(ctx context.Context) (err error) {
	options := worktree.Options{
		Dir: r.journal.WorkspaceDir(), CacheDir: r.engine.store.Path("cache"), Depth: r.Depth, OnHost: r.onHost(),
	}
	if r.user.foreign {
		options.Owner = &worktree.Owner{UID: r.user.uid, GID: r.user.gid}
	}
	if r.reopens {
		r.workspace, err = worktree.Reopen(ctx, options.Dir)
	} else {
		r.workspace, err = worktree.Create(ctx, r.source, options)
	}
	return err
}

// prepareLaunch changes the plan, so nothing runs beside it. A login is also fresher for being copied after a long build.
func (r *run) prepareLaunch(ctx context.Context) error {
	if r.onHost() {
		r.inputs.Root = r.workspace.Root() // only now is it known what {sandbox.root} stands for
	}
	if err := r.preparePrompt(); err != nil {
		return err
	}
	if err := r.prepareMCP(ctx); err != nil {
		return err
	}
	if err := r.relaunch(); err != nil {
		return err
	}
	if err := r.removeReport(); err != nil {
		return err
	}
	return r.makeHome()
}

// onTeardown adds a step to those that run, last first, before the workspace is read.
func (r *run) onTeardown(step func() error) { r.undo = append(r.undo, step) }

// teardown takes each step once, whatever became of the one before.
func (r *run) teardown() {
	steps := r.undo
	r.undo = nil
	for _, step := range slices.Backward(steps) {
		if err := panics.Catch(step); errors.Is(err, panics.ErrPanic) {
			r.crash(err)
		} else if err != nil {
			r.warn("cleaning up: %v", err)
		}
	}
}

// abandon is the result of a run that launched nothing. It leaves no checkout behind, unless that may hold work.
func (r *run) abandon(err error) *event.Result {
	result := &event.Result{StderrTail: r.setupOutput}
	// Even a version command could plant a .git in a workdir.
	if r.workspace != nil && (r.touched || r.reopens || r.box != nil && r.source.Workdir != "") {
		saved, _ := saveWork(r.recorder, r.workspace)
		saved.addTo(result)
	} else if r.workspace != nil {
		if err := r.workspace.Remove(); err != nil {
			r.warn("removing the checkout: %v", err)
		}
	}
	why := r.stopped()
	if why == nil && err == nil {
		result.Status = event.Success // a preflight that passed, or a shell that ended well
		return result
	} else if why == nil {
		why = failed(event.ReasonSandbox, err)
	}
	r.checks = append(r.checks, request.Check{Name: string(why.reason), Detail: why.detail})
	return why.apply(result)
}
