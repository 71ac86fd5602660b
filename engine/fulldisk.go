package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/runstore"
	"github.com/paddock-run/paddock/internal/worktree"
)

// stateIsFull is asked before a run frees anything.
func (e *Engine) stateIsFull() bool {
	var stat syscall.Statfs_t
	return syscall.Statfs(e.config.StateDir, &stat) == nil && stat.Blocks > 0 && stat.Bavail*uint64(stat.Bsize) < ballastBytes
}

// blameFullDisk gives the true reason to a failure that is only a symptom.
func blameFullDisk(result *event.Result, wasFull bool) {
	ownWrite := slices.Contains([]event.Reason{event.ReasonWorkspace, event.ReasonSandbox, event.ReasonDiff}, result.Reason)
	anyWrite := ownWrite || isVague(result.Reason) || result.Reason == event.ReasonSetup || result.Reason == event.ReasonImage
	refused := strings.Contains(strings.ToLower(result.Detail), syscall.ENOSPC.Error()) // as text, since git may be the one to say it
	if result.Status == event.Failure && (wasFull && anyWrite || refused && ownWrite) {
		failed(event.ReasonDisk, errors.New(strings.TrimSpace("the disk is full: make room, or set PADDOCK_HOME. "+result.Detail))).apply(result)
	}
}

// saveLateDiff makes the diff that a run could not, provided that its files are still as it left them.
func (e *Engine) saveLateDiff(stored *runstore.Run) error {
	patchFile := stored.Path(artifactFiles[refDiff])
	isSaved := func() bool {
		_, err := os.Stat(patchFile)
		return err == nil
	}
	if isSaved() {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), collectTimeout)
	defer cancel()
	return e.store.Exclusively(ctx, func() error {
		workspace, err := worktree.Open(stored.WorkspaceDir())
		if err != nil || isSaved() || e.wasResumed(stored) || checkDotGits(workspace) != nil {
			return nil //nolint:nilerr // the run has no diff, which the caller finds
		}
		if _, err := writeDiff(ctx, stored, workspace, io.Discard); err != nil {
			return fmt.Errorf("the diff could not be made: %w. The files are still in %s", err, workspace.Root())
		}
		return nil
	})
}

func (e *Engine) wasResumed(stored *runstore.Run) bool {
	session, sessionErr := stored.Session()
	runs, err := e.store.List()
	return err != nil || sessionErr != nil || session.LatestCreated.After(stored.Created) || slices.ContainsFunc(runs, func(other *runstore.Run) bool {
		return other.Workspace == stored.Workspace && other.Created.After(stored.Created)
	})
}
