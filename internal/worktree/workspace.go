// Package worktree gives a run its files and takes its work back.
package worktree

import (
	"context"
	"errors"
)

type Workspace struct{}

func Resolve(ctx context.Context, repo, baseRef, workdir string) (Source, error) {
	return Source{}, errors.ErrUnsupported
}
func Create(ctx context.Context, src Source, opts Options) (*Workspace, error) {
	return nil, errors.ErrUnsupported
}
func Open(dir string) (*Workspace, error) { return nil, errors.ErrUnsupported }
func (w *Workspace) Root() string         { return "" }
func (w *Workspace) Mounts() []Mount      { return nil }
func (w *Workspace) Warnings() []string   { return nil }
func (w *Workspace) Collect(ctx context.Context, opts CollectOptions) (Summary, error) {
	return Summary{}, errors.ErrUnsupported
}
func (w *Workspace) Remove() error { return errors.ErrUnsupported }
