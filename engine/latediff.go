package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/errs/errclass"
	"github.com/paddock-run/paddock/internal/fsutil/safefs"
	"github.com/paddock-run/paddock/internal/fsutil/tempdir"
	"github.com/paddock-run/paddock/internal/git/worktree"
	"github.com/paddock-run/paddock/internal/state/runstore"
)

// errFilesChanged marks a reason why a workspace cannot give a run's diff.
var errFilesChanged = errors.New("the files are not as the run left them")

// ensureArtifact checks an artifact. It makes the diff that a run could not, and makes a damaged patch or bundle again.
func (e *Engine) ensureArtifact(ctx context.Context, stored *runstore.Run, ref string) error {
	damage := expectArtifact(stored, ref).check(stored)
	neverMade := errors.Is(damage, errNotMade)
	switch {
	case damage == nil, neverMade && ref != refDiff:
		return nil
	case ref != refDiff && ref != refCommits:
		return stored.Damaged(artifactFiles[ref], damage)
	}
	workspace, err := worktree.Open(stored.WorkspaceDir())
	if err != nil && neverMade {
		return nil // the run has no diff, which the caller finds
	} else if err != nil {
		return stored.Damaged(artifactFiles[ref], damage)
	}
	switch err := e.remake(ctx, stored, workspace, ref); {
	case err == nil, neverMade && errors.Is(err, errFilesChanged):
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case neverMade:
		return fmt.Errorf("the diff could not be made: %w. The files are still in %s", err, workspace.Root())
	default:
		return fmt.Errorf("%w. It cannot be made again from %s: %w", stored.Damaged(artifactFiles[ref], damage), workspace.Root(), err)
	}
}

// remake collects the workspace again, and keeps the outcome only if it agrees with all that the run recorded.
// It locks that one workspace, so other runs do not wait for it.
func (e *Engine) remake(ctx context.Context, stored *runstore.Run, workspace *worktree.Workspace, ref string) error {
	ctx, cancel := context.WithTimeout(ctx, collectTimeout)
	defer cancel()
	held, err := stored.HoldWorkspace(ctx)
	if err != nil {
		return err
	}
	defer held.Close()
	damage := expectArtifact(stored, ref).check(stored)
	if damage == nil { // another process came first
		return nil
	}
	want, neverMade := expectArtifact(stored, refDiff), errors.Is(damage, errNotMade)
	if workspace.Source.Workdir != "" && want.sum == "" && !neverMade {
		return errors.New("the run edited them in place, so they may have changed since")
	}
	// A resume that begins after this finds the workspace held.
	if err := e.store.Exclusively(ctx, func() error { return e.checkNotResumed(stored) }); err != nil {
		return err
	}
	if err := checkDotGits(workspace); err != nil {
		return errclass.Mark(errFilesChanged, err)
	}

	dir, removeDir, err := tempdir.Make(e.store.Path("tmp"), "paddock-diff-")
	if err != nil {
		return err
	}
	defer removeDir() //nolint:errcheck // the next sweep tries again
	staged := stored.In(dir)
	summary, err := writeDiff(ctx, staged, workspace, io.Discard, nil)
	if err != nil {
		return err
	}
	if err := want.check(staged); err != nil && !errors.Is(err, errMayBeEmptied) {
		return errFilesChanged
	}
	if ref == refCommits && (summary.Commits == 0 || want.changes != nil && summary.Commits != want.changes.Commits) {
		return errFilesChanged
	}
	if neverMade && summary.Commits > 0 {
		if err := replaceFile(stored, staged, runstore.BundleFile); err != nil {
			return err
		}
	}
	return replaceFile(stored, staged, artifactFiles[ref])
}

func replaceFile(stored, staged *runstore.Run, file string) error {
	if err := staged.Seal(file); err != nil { // which syncs it
		return err
	}
	if info, err := os.Lstat(stored.Path(file)); err == nil && info.IsDir() {
		_ = safefs.RemoveAll(stored.Path(file)) // if it mattered, the rename says so
	}
	if err := os.Rename(staged.Path(file), stored.Path(file)); err != nil {
		return err
	}
	_ = stored.Seal(file) // with no digest it is checked by its form, and with the old one it is made again
	return nil
}

func (e *Engine) checkNotResumed(stored *runstore.Run) error {
	if stored.Damage != nil {
		return errclass.Mark(errFilesChanged, errors.New("the run's record is damaged too"))
	}
	session, sessionErr := stored.Session()
	runs, err := e.store.List()
	if err := errors.Join(err, sessionErr); err != nil {
		return err
	}
	if session.LatestCreated.After(stored.Created) || slices.ContainsFunc(runs, func(other *runstore.Run) bool {
		return other.MayShare(stored) && other.Created.After(stored.Created)
	}) {
		return errclass.Mark(errFilesChanged, errors.New("a later run may have changed the files"))
	}
	return nil
}

// checkResumable refuses a run that is damaged or gone, and one whose workspace is in use.
func (e *Engine) checkResumable(stored *runstore.Run) error {
	if stored.Damage != nil {
		return stored.Damage
	}
	busy := func(format string, id string) error { return errclass.Mark(request.ErrActive, fmt.Errorf(format, id)) }
	if _, err := os.Stat(stored.Path()); errors.Is(err, fs.ErrNotExist) {
		return busy("run %s was resumed or removed just now: try again", stored.ID)
	}
	unfinished, err := e.store.Unfinished()
	if err != nil {
		return err
	}
	for _, other := range unfinished {
		if other.Workspace == stored.Workspace {
			return busy("run %s is working on the same files: wait for it, or `paddock cancel %[1]s`", other.ID)
		} else if other.MayShare(stored) {
			return busy("run %s is damaged, and may be working on the same files: wait for it, or `paddock cancel %[1]s`", other.ID)
		}
	}
	held, err := stored.WorkspaceIsHeld()
	if held {
		return busy("the diff of run %s is being made: try again", stored.ID)
	}
	return err
}
