package engine

import (
	"context"
	"errors"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/images"
	"github.com/paddock-run/paddock/images/store"
	"github.com/paddock-run/paddock/internal/errs/errclass"
	"github.com/paddock-run/paddock/internal/git/worktree"
)

// PrepareImage pulls or builds the image that a request would run in. It needs no task or repository.
func (e *Engine) PrepareImage(ctx context.Context, req request.Request, report func(*event.Progress)) error {
	p := &plan{Request: req}
	p.noteSecrets()
	p.AllowOpaque = true // no harness runs, so there are no events to miss
	if err := p.checkValues(); err != nil {
		return p.refuse(err)
	}
	if p.onHost() {
		return p.refuse(errors.New("the host runtime has no image: choose docker or podman"))
	}
	if p.onCluster() {
		return p.refuse(errors.New("a cluster builds no image, and its nodes pull their own: choose docker or podman, and add --push"))
	}
	if p.Push && p.Registry == "" {
		return p.refuse(errors.New("--push needs a registry, as in --registry registry.example.com/team"))
	}
	dir := req.Repo
	if req.Workdir != "" {
		dir = req.Workdir
	}
	if err := p.chooseAdapter(e, worktree.Around(ctx, dir)); err != nil {
		return p.refuse(err)
	}
	if err := p.checkPlace(); err != nil {
		return p.refuse(err)
	}
	engine, err := e.runtimes.connect(ctx, req)
	if err != nil {
		return errclass.Mark(request.ErrSandbox, err)
	}
	image, err := e.ensureImage(ctx, p, engine, report)
	if err == nil && p.Push {
		err = e.pushImages(ctx, p, engine, image, report)
	}
	e.runtimes.release(engine, errors.Is(err, container.ErrUnavailable))
	if err == nil {
		report(&event.Progress{Phase: "image", Detail: image.ID})
	}
	return errclass.Mark(request.ErrSandbox, err)
}

func (e *Engine) imageOptions(p *plan, report func(*event.Progress)) images.Options {
	return images.Options{
		LockDir: e.store.Path("locks"), TempDir: e.store.Path("tmp"), AuthFiles: p.Caller.RegistryLogins, Offline: p.OfflineBuild,
		Ledger: e.ledger(),
		Report: func(step store.Progress) {
			report(&event.Progress{Phase: step.Phase, Detail: step.Detail, Current: step.Current, Total: step.Total})
		},
	}
}

func (e *Engine) ensureImage(ctx context.Context, p *plan, engine *connection, report func(*event.Progress)) (store.Image, error) {
	options := e.imageOptions(p, report)
	if p.Image != "" {
		return images.Pull(ctx, engine.images, p.Image, options)
	}
	return images.Build(ctx, engine.images, p.adapter.ID, p.adapter.recipe, options)
}
