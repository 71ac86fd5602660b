package engine

import (
	"fmt"
	"os"

	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/apply"
	"github.com/paddock-run/paddock/internal/errclass"
	"github.com/paddock-run/paddock/internal/worktree"
)

// Work returns what a run that has ended left to apply. Only the command line calls it.
func (e *Engine) Work(name string) (apply.Work, error) {
	stored, err := e.findEnded(name)
	if err != nil {
		return apply.Work{}, err
	}
	if err := e.saveLateDiff(stored); err != nil {
		return apply.Work{}, err
	}
	work := apply.Work{
		RunID: stored.ID, Patch: stored.Path(artifactFiles[refDiff]), Bundle: stored.Path(artifactFiles[refCommits]), TempDir: e.store.Path("tmp"),
	}
	if _, err := os.Stat(work.Patch); err != nil {
		return work, errclass.Mark(request.ErrNotFound, fmt.Errorf("run %s has no diff: `paddock show %[1]s` says how it ended", stored.ID))
	}
	if work.Workspace, err = worktree.Open(stored.WorkspaceDir()); err != nil {
		return work, fmt.Errorf("%w; `paddock diff %s` still has the patch", err, stored.ID)
	}
	listed, err := e.store.List()
	for _, other := range listed {
		patch := other.Path(artifactFiles[refDiff])
		if other.Workspace != stored.Workspace || !other.Created.Before(stored.Created) {
			continue
		}
		if _, err := os.Stat(patch); err == nil {
			work.Earlier = append(work.Earlier, patch)
		}
	}
	return work, err
}
