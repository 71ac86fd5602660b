package engine

import (
	"context"
	"errors"
	"maps"
	"runtime"
	"slices"

	"github.com/paddock-run/paddock/adapters"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/images"
	"github.com/paddock-run/paddock/internal/errs/errclass"
	"github.com/paddock-run/paddock/internal/git/worktree"
)

// Candidate is an adapter together with the files of its build, as read at one moment.
// What is reviewed is therefore what is built.
type Candidate struct {
	*adapters.Adapter
	recipe *images.Recipe // nil if it builds nothing
	gate   adapters.Gate
}

// WarmUp uses the wait for a host's handshake to make its first request faster.
func WarmUp() { adapters.WarmUp() }

// Adapter finds an adapter by id or absolute path, as a run started in dir would.
func (e *Engine) Adapter(ctx context.Context, idOrPath, dir string) (*Candidate, error) {
	adapter, err := adapters.Find(idOrPath, worktree.Around(ctx, dir))
	if err != nil {
		return nil, errclass.Mark(request.ErrInvalid, err)
	}
	candidate, err := e.candidate(adapter)
	return candidate, errclass.Mark(request.ErrInvalid, err)
}

func (e *Engine) candidate(adapter *adapters.Adapter) (*Candidate, error) {
	c := &Candidate{Adapter: adapter, gate: e.gate}
	build := adapter.Spec.Sandbox.Build
	if !build.Declared() {
		return c, nil
	}
	dockerfile, err := adapter.Dockerfile(adapter.Workspace)
	if err != nil {
		return nil, err
	}
	c.recipe, err = images.NewRecipe(images.Source{
		Base: build.Base, Install: build.Install, Inline: build.DockerfileInline,
		Dockerfile: dockerfile.Path, Bundled: dockerfile.Recipe, HelperDir: helperDir(e.config.HelperDir, runtime.GOARCH, "paddock-echo"),
	})
	return c, err
}

// Describe says what the adapter will run, mount and reach.
func (c *Candidate) Describe() string { return c.review().Text }

func (c *Candidate) review() adapters.Review {
	if c.recipe == nil {
		return c.Review(adapters.BuildInputs{})
	}
	return c.Review(adapters.BuildInputs{Dockerfile: c.recipe.Dockerfile(), Files: c.recipe.Files()})
}

// Check returns nil if the adapter may run.
func (c *Candidate) Check() error {
	if c.Bundled {
		return nil
	}
	return errclass.Mark(request.ErrNotApproved, c.gate.Check(c.Adapter, c.review()))
}

// Changes is a diff against what was last approved, if anything was.
func (c *Candidate) Changes() (string, error) { return c.gate.Changes(c.Adapter, c.review()) }

// Approve lets the adapter run. Only the command line calls it: the plugin's server must not.
func (c *Candidate) Approve() error { return c.gate.Approve(c.Adapter, c.review()) }

// Adapters describes the named adapter or, with no name, every one that a run started in dir could use.
func (e *Engine) Adapters(ctx context.Context, idOrPath, dir string) ([]request.AdapterInfo, error) {
	if idOrPath != "" {
		// A client asks this before every run, and a bundled id needs no look at the repository.
		adapter, err := adapters.Find(idOrPath, "")
		if err != nil || !adapter.Bundled {
			adapter, err = adapters.Find(idOrPath, worktree.Around(ctx, dir))
		}
		if err != nil {
			return nil, errclass.Mark(request.ErrInvalid, err)
		}
		return []request.AdapterInfo{e.describe(adapter)}, nil
	}
	found, failures := adapters.List(worktree.Around(ctx, dir))
	var infos []request.AdapterInfo
	for _, adapter := range found {
		infos = append(infos, e.describe(adapter))
	}
	for _, err := range failures {
		info := request.AdapterInfo{Problem: err.Error()}
		if located, ok := errors.AsType[*adapters.Error](err); ok {
			info.Path = located.File
		}
		infos = append(infos, info)
	}
	return infos, nil
}

func (e *Engine) describe(adapter *adapters.Adapter) request.AdapterInfo {
	info := request.AdapterInfo{
		ID: adapter.ID, Name: adapter.Name, Description: adapter.Description,
		Path: adapter.Path, Bundled: adapter.Bundled, Approved: adapter.Bundled,
	}
	modes := slices.Sorted(maps.Keys(adapter.Spec.Auth.Modes))
	if len(modes) == 0 {
		modes = []string{""}
	}
	for _, mode := range modes {
		info.CredentialEnv = append(info.CredentialEnv, adapter.CredentialEnv(mode)...)
	}
	if !adapter.Bundled {
		if c, err := e.candidate(adapter); err != nil {
			info.Problem = err.Error()
		} else {
			info.Approved = c.Check() == nil
		}
	}
	return info
}
