package history

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/paddock-run/paddock/engine/internal/collect"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/errs/errclass"
	"github.com/paddock-run/paddock/internal/git/apply"
	"github.com/paddock-run/paddock/internal/git/worktree"
	"github.com/paddock-run/paddock/internal/state/runstore"
)

// Work returns what a run that has ended left to apply. Only the command line calls it.
func (h *History) Work(name string) (apply.Work, error) {
	stored, err := h.findEnded(name)
	if err != nil {
		return apply.Work{}, err
	}
	if err := h.ensureArtifact(context.Background(), stored, collect.RefDiff); err != nil {
		return apply.Work{}, err
	}
	work := apply.Work{
		Run: appliable(stored), Bundle: stored.Path(collect.Files[collect.RefCommits]),
		RecordDir: filepath.Join(stored.WorkspaceDir(), "applied"), TempDir: h.Store.Path("tmp"),
	}
	if _, err := os.Stat(work.Patch); err != nil {
		return work, errclass.Mark(request.ErrNotFound, fmt.Errorf("run %s has no diff: `paddock show %[1]s` says how it ended", stored.ID))
	}
	if work.Workspace, err = worktree.Open(stored.WorkspaceDir()); err != nil {
		return work, fmt.Errorf("%w; `paddock diff %s` still has the patch", err, stored.ID)
	}
	work.Workspace.Repair(context.Background())
	work.BundleErr = h.ensureArtifact(context.Background(), stored, collect.RefCommits)
	listed, err := h.Store.List()
	for _, other := range listed {
		if other.Workspace != stored.Workspace || !other.Created.Before(stored.Created) {
			continue
		}
		// An earlier patch only refines the record, so a damaged one is passed over.
		earlier := appliable(other)
		if _, err := os.Stat(earlier.Patch); err == nil && h.ensureArtifact(context.Background(), other, collect.RefDiff) == nil {
			work.Earlier = append(work.Earlier, earlier)
		}
	}
	return work, err
}

func appliable(stored *runstore.Run) apply.Run {
	return apply.Run{ID: stored.ID, Created: stored.Created, Patch: stored.Path(collect.Files[collect.RefDiff]), Unrecorded: stored.Revision == 0}
}
