package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/git/worktree"
	"github.com/paddock-run/paddock/internal/state/runstore"
)

// pendingFile is among a run's files until its harness is launched.
const pendingFile = "pending.json"

// pending is what a resume needs of a run that ended before its launch: in the queue, say, or in a build.
type pending struct {
	Task string `json:"task,omitempty"` // with secrets masked
	// Source is nil if the run was to use its parent's workspace.
	Source *worktree.Source `json:"source,omitempty"`
	Depth  int              `json:"depth,omitempty"`
}

func (r *run) savePending() error {
	saved := pending{Depth: r.Depth}
	if r.shell == nil {
		saved.Task = r.secrets.Text(r.Task)
	}
	if !r.reopens {
		saved.Source = &r.source
	}
	data, err := json.Marshal(saved)
	if err != nil {
		return err
	}
	return os.WriteFile(r.journal.Path(pendingFile), data, 0o600)
}

// loadPending returns the zero value for a run that was launched.
func loadPending(stored *runstore.Run) (saved pending, err error) {
	data, err := os.ReadFile(stored.Path(pendingFile))
	if errors.Is(err, fs.ErrNotExist) {
		return saved, nil
	} else if err != nil {
		return saved, err
	}
	return saved, json.Unmarshal(data, &saved)
}

// wasToMakeWorkspace says that a run ended before its launch, and had no parent's files to work on.
func wasToMakeWorkspace(stored *runstore.Run) bool {
	saved, _ := loadPending(stored)
	return saved.Source != nil
}

// planPending makes up for what the parent never came to: the checkout, and giving the harness its task.
func (p *plan) planPending(ctx context.Context) error {
	if p.session.LatestCreated.After(p.parent.Created) {
		return nil // an earlier resume has done both
	}
	saved, err := loadPending(p.parent)
	if err != nil {
		p.note("run %s never launched its harness, and its task cannot be read (%v), so the harness gets only this run's", p.parent.ID, err)
		return nil
	}
	if _, err := os.Lstat(p.parent.WorkspaceDir()); errors.Is(err, fs.ErrNotExist) && saved.Source != nil {
		repo, commit := saved.Source.Repo, saved.Source.Commit
		if saved.Source.Workdir != "" {
			repo, commit = "", ""
		}
		if p.source, err = worktree.Resolve(ctx, repo, commit, saved.Source.Workdir); err != nil {
			return fmt.Errorf("run %s has no checkout yet, and none can be made (%w): start a new run", p.parent.ID, err)
		}
		p.reopens, p.Depth = false, saved.Depth
	}
	// With files to go on with, a task that was cancelled or refused may be one that the caller has thought better of.
	if saved.Task == "" || p.reopens && !wasRetryable(p.parent) {
		return nil
	}
	if p.hasParentsTask = true; saved.Task != p.secrets.Text(p.Task) {
		p.Task = saved.Task + "\n\n" + p.Task
		p.note("run %s ended before its harness was launched, so the harness gets that run's task and then this one's", p.parent.ID)
	}
	return p.checkTask()
}

func wasRetryable(stored *runstore.Run) bool {
	last, err := stored.Result()
	if err != nil || last == nil {
		return false
	}
	result, ok := last.Body.(*event.Result)
	return ok && result.Retryable
}
