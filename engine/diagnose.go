package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/paddock-run/paddock/adapters"
	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/git/worktree"
)

// These answer one question each about a machine, where a run would stop at the first thing wrong.

// Reach connects to a container engine and describes it.
func Reach(ctx context.Context, endpoint container.Endpoint) (container.Info, error) {
	engine, err := dial(ctx, endpoint, "")
	if err != nil {
		return container.Info{}, err
	}
	return engine.Info(), engine.Close()
}

// CheckHelpers says what is wrong with the programs that run inside a container of that architecture.
func (c Config) CheckHelpers(arch string) error {
	_, initErr := findInit(c.HelperDir, arch)
	echo := filepath.Join(helperDir(c.HelperDir, arch, "paddock-echo"), "paddock-echo")
	if _, err := os.Stat(echo); err != nil {
		return errors.Join(initErr, fmt.Errorf("%s is missing: keep the one that came with paddock beside it", echo))
	}
	return initErr
}

// FindCredential says where a run of the adapter would get its credential. It never gives the value.
func FindCredential(adapter *adapters.Adapter, home string, getenv func(string) string) (string, error) {
	p := &plan{adapter: &Candidate{Adapter: adapter}}
	p.Task, p.Caller = "check", request.Caller{Home: home, Variables: map[string]string{}}
	for mode := range adapter.Spec.Auth.Modes {
		for _, name := range adapter.CredentialEnv(mode) {
			p.Caller.Variables[name] = getenv(name)
		}
	}
	p.noteSecrets()
	if err := p.planLaunch(); err != nil {
		return "", p.refuse(err)
	}
	return p.findCredential()
}

// Checkout is the directory in which a run that has ended did its work.
func (e *Engine) Checkout(name string) (string, error) {
	stored, err := e.findEnded(name)
	if err != nil {
		return "", err
	}
	workspace, err := worktree.Open(stored.WorkspaceDir())
	if err != nil {
		return "", err
	}
	return workspace.Root(), nil
}

// ForgetEngines makes the next run ask its engine afresh.
func (e *Engine) ForgetEngines() error { return os.RemoveAll(e.store.Path(factsDir)) }
