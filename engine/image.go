package engine

import (
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/images"
	"github.com/paddock-run/paddock/images/store"
	"github.com/paddock-run/paddock/internal/errclass"
	"github.com/paddock-run/paddock/internal/worktree"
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
	e.runtimes.release(engine, errors.Is(err, container.ErrUnavailable))
	if err == nil {
		report(&event.Progress{Phase: "image", Detail: image.ID})
	}
	return errclass.Mark(request.ErrSandbox, err)
}

func (e *Engine) ensureImage(ctx context.Context, p *plan, engine backend, report func(*event.Progress)) (store.Image, error) {
	options := images.Options{
		LockDir: e.store.Path("locks"), TempDir: e.store.Path("tmp"), AuthFiles: p.Caller.RegistryLogins, Offline: p.OfflineBuild,
		Report: func(step store.Progress) {
			report(&event.Progress{Phase: step.Phase, Detail: step.Detail, Current: step.Current, Total: step.Total})
		},
	}
	if p.Image != "" {
		return images.Pull(ctx, engine, p.Image, options)
	}
	return images.Build(ctx, engine, p.adapter.ID, p.adapter.recipe, options)
}

var elfMachines = map[string]elf.Machine{
	"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64, "riscv64": elf.EM_RISCV, "ppc64le": elf.EM_PPC64, "s390x": elf.EM_S390,
}

// findInit returns paddock-init, provided that it can run in any image on that architecture.
func findInit(dir, arch string) (string, error) {
	path := filepath.Join(dir, "paddock-init")
	refuse := func(problem string) (string, error) {
		return "", fmt.Errorf("%s %s: build it with `CGO_ENABLED=0 GOOS=linux GOARCH=%s go build ./cmd/paddock-init` and put it beside paddock", path, problem, arch)
	}
	file, err := elf.Open(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return refuse("is missing")
	case errors.Is(err, fs.ErrPermission):
		return refuse("cannot be read")
	case err != nil:
		return refuse("is not a Linux program")
	}
	defer file.Close()
	if slices.ContainsFunc(file.Progs, func(segment *elf.Prog) bool { return segment.Type == elf.PT_INTERP }) {
		return refuse("is linked dynamically, and an image need not have its C library")
	}
	if want, known := elfMachines[arch]; known && file.Machine != want {
		return refuse("is not built for the engine's architecture, " + arch)
	}
	return path, nil
}
