package plan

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

// SavePending lets a resume make up for a run that never comes to its launch. A run with no harness has no task to save.
func (p *Plan) SavePending(run *runstore.Run, withTask bool) error {
	saved := pending{Depth: p.Sandbox.Options.Depth}
	if withTask {
		saved.Task = p.secrets.Text(p.Task.Options.Task)
	}
	if !p.Sandbox.Reopens {
		saved.Source = &p.Sandbox.Source
	}
	data, err := json.Marshal(saved)
	if err != nil {
		return err
	}
	return os.WriteFile(run.Path(pendingFile), data, 0o600)
}

// RemovePending is for a run that has been launched.
func RemovePending(run *runstore.Run) { _ = os.Remove(run.Path(pendingFile)) }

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

// WasToMakeWorkspace says that a run ended before its launch, and had no parent's files to work on.
func WasToMakeWorkspace(stored *runstore.Run) bool {
	saved, _ := loadPending(stored)
	return saved.Source != nil
}

// planPending makes up for what the parent never came to: the checkout, and giving the harness its task.
func (d *draft) planPending(ctx context.Context) error {
	if d.task.Session.LatestCreated.After(d.resume.Parent.Created) {
		return nil // an earlier resume has done both
	}
	saved, err := loadPending(d.resume.Parent)
	if err != nil {
		d.warn("run %s never launched its harness, and its task cannot be read (%v), so the harness gets only this run's", d.resume.Parent.ID, err)
		return nil
	}
	if _, err := os.Lstat(d.resume.Parent.WorkspaceDir()); errors.Is(err, fs.ErrNotExist) && saved.Source != nil {
		repo, commit := saved.Source.Repo, saved.Source.Commit
		if saved.Source.Workdir != "" {
			repo, commit = "", ""
		}
		if d.sandbox.Source, err = worktree.Resolve(ctx, repo, commit, saved.Source.Workdir); err != nil {
			return fmt.Errorf("run %s has no checkout yet, and none can be made (%w): start a new run", d.resume.Parent.ID, err)
		}
		d.sandbox.Reopens, d.req.Depth = false, saved.Depth
	}
	// With files to go on with, a task that was cancelled or refused may be one that the caller has thought better of.
	if saved.Task == "" || d.sandbox.Reopens && !wasRetryable(d.resume.Parent) {
		return nil
	}
	if d.resume.hasParentsTask = true; saved.Task != d.secrets.Text(d.req.Task) {
		d.req.Task = saved.Task + "\n\n" + d.req.Task
		d.warn("run %s ended before its harness was launched, so the harness gets that run's task and then this one's", d.resume.Parent.ID)
	}
	return d.checkTask()
}

func wasRetryable(stored *runstore.Run) bool {
	last, err := stored.Result()
	if err != nil || last == nil {
		return false
	}
	result, ok := last.Body.(*event.Result)
	return ok && result.Retryable
}
