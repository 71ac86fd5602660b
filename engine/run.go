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
	"github.com/paddock-run/paddock/images/store"
	"github.com/paddock-run/paddock/internal/link"
	"github.com/paddock-run/paddock/internal/runstore"
	"github.com/paddock-run/paddock/internal/safefs"
	"github.com/paddock-run/paddock/internal/worktree"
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
	hurried chan struct{}
	hurry   func() // skips the grace period

	user      user
	backend   *connection // nil on the host
	image     store.Image
	workspace *worktree.Workspace
	box       container.Container
	link      *link.Link
	uid       int // as init reports it
	held      *event.Limits
	undo      []func() error
	touched   bool // something has run in the workspace
	// signallers end at the latest with the link.
	signallers sync.WaitGroup
	// egressGate keeps a connection's event from coming before started.
	egressGate sync.RWMutex
}

func newRun(e *Engine, p *plan, journal *runstore.Journal) *run {
	r := &run{plan: p, engine: e, user: p.chooseUser(), hurried: make(chan struct{})}
	r.ctx, r.cancel = context.WithCancelCause(context.Background())
	r.hurry = sync.OnceFunc(func() { close(r.hurried) })
	r.recorder = newRecorder(journal, &p.secrets, r.stop)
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
	watcher.Go(r.watchForCancel)

	var h *harness
	err := r.prepare()
	if err == nil {
		h, err = r.runHarness()
	}
	r.teardown()
	r.signallers.Wait()
	var result *event.Result
	if err != nil {
		result = r.abandon(err)
	} else {
		result = r.conclude(h)
	}
	result.Limits = r.held
	if err := safefs.RemoveAll(r.scratch()); err != nil {
		r.warn("the private home could not be removed, and may hold credentials: %v", err)
	}
	if r.backend != nil {
		r.engine.runtimes.release(r.backend, result.Reason == event.ReasonEngine || result.Reason == event.ReasonEngineLost)
	}
	r.cancel(nil)
	watcher.Wait()
	r.finish(result)
}

// watchForCancel hears `paddock cancel` from another process.
func (r *run) watchForCancel() {
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	for !r.journal.CancelRequested() {
		select {
		case <-r.ctx.Done():
			return
		case <-poll.C:
		}
	}
	r.stop(cancelled)
}

// prepare makes the sandbox. The image and the checkout do not wait for each other.
func (r *run) prepare() error {
	for _, warning := range slices.Concat(r.adapter.Warnings, r.launch.Warnings) {
		r.warn("%s", warning)
	}
	ctx, cancel := context.WithTimeoutCause(r.ctx, prepareTimeout, fmt.Errorf("no sandbox after %v", prepareTimeout))
	defer cancel()
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return r.prepareImage(groupCtx) })
	group.Go(func() error { return blame(event.ReasonWorkspace, r.prepareFiles(groupCtx)) })
	if err := group.Wait(); err != nil {
		return err
	}
	for _, warning := range r.workspace.Warnings() {
		r.warn("%s", warning)
	}
	if r.onHost() {
		return blame(event.ReasonSandbox, r.startOnHost(ctx))
	}
	return blame(event.ReasonSandbox, r.startContainer(ctx))
}

func (r *run) prepareImage(ctx context.Context) (err error) {
	if r.onHost() {
		return nil
	}
	if r.backend, err = r.engine.runtimes.connect(ctx, r.Request); err != nil {
		return failed(event.ReasonEngine, err)
	}
	r.image, err = r.engine.ensureImage(ctx, r.plan, r.backend, func(step *event.Progress) { r.emit(event.FromPaddock, step) })
	return blame(event.ReasonImage, err)
}

func (r *run) prepareFiles(ctx context.Context) (err error) {
	options := worktree.Options{
		Dir: r.journal.WorkspaceDir(), CacheDir: r.engine.store.Path("cache"), Depth: r.Depth, OnHost: r.onHost(),
	}
	if r.user.foreign {
		options.Owner = &worktree.Owner{UID: r.user.uid, GID: r.user.gid}
	}
	if r.workspace, err = worktree.Create(ctx, r.source, options); err != nil {
		return err
	}
	if r.onHost() {
		// Only now is it known what {sandbox.root} stands for.
		r.inputs.Root = r.workspace.Root()
		if r.launch, err = r.adapter.Launch(r.inputs); err != nil {
			return err
		}
	}
	if err := r.removeReport(); err != nil {
		return err
	}
	return r.makeHome()
}

// onTeardown adds a step to those that run, last first, before the workspace is read.
func (r *run) onTeardown(step func() error) { r.undo = append(r.undo, step) }

func (r *run) teardown() {
	for _, step := range slices.Backward(r.undo) {
		if err := step(); err != nil {
			r.warn("cleaning up: %v", err)
		}
	}
}

// abandon is the result of a run that launched nothing. It leaves no checkout behind, unless that may hold work.
func (r *run) abandon(err error) *event.Result {
	result := &event.Result{}
	if r.touched {
		saved, _ := saveWork(r.recorder, r.workspace)
		saved.addTo(result)
	} else if r.workspace != nil {
		if err := r.workspace.Remove(); err != nil {
			r.warn("removing the checkout: %v", err)
		}
	}
	why := r.stopped()
	if why == nil {
		why = failed(event.ReasonSandbox, err)
	}
	return why.apply(result)
}
