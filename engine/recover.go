package engine

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/errs/panics"
	"github.com/paddock-run/paddock/internal/fsutil/safefs"
	"github.com/paddock-run/paddock/internal/git/worktree"
	"github.com/paddock-run/paddock/internal/state/runstore"
	"github.com/paddock-run/paddock/internal/text/redact"
)

// sweep gives a result to every run whose plugin died, and returns the failures by id. Such a run is tried again when it is read.
func (e *Engine) sweep() map[string]error {
	stuck := map[string]error{}
	unfinished, _ := e.store.Unfinished() // a run that is missed stays active, and so keeps its files
	for _, stored := range unfinished {
		stuck[stored.ID] = e.recoverRun(stored)
	}
	return stuck
}

// recoverRun finishes a run if its owner has died. A second caller waits for the first, or it would take the run for a live one.
func (e *Engine) recoverRun(stored *runstore.Run) error {
	if e.owned(stored.ID) != nil {
		return nil
	}
	_, err, _ := e.recoveries.Do(stored.ID, func() (any, error) { return nil, e.adopt(stored) })
	return err
}

// adopt does what a dead owner did not: it removes the container and the credentials, saves the diff and writes the result.
func (e *Engine) adopt(stored *runstore.Run) error {
	journal, err := stored.Adopt()
	if journal == nil {
		return err
	}
	if journal.HasResult() {
		return journal.Close()
	}
	r := newRecorder(journal, new(redact.Set), func(*outcome) {})
	var hashesErr error
	r.forgotten, hashesErr = loadFingerprints(stored)
	result := &event.Result{ParentRunID: stored.Parent}
	// Or one run would end every plugin at its start.
	if err := panics.Catch(func() error { result = e.salvage(r); return nil }); err != nil {
		r.warn("%v", err)
	}
	if hashesErr != nil && result.Changes != nil && result.Changes.Files > 0 {
		r.warn("the diff is not searched for the run's secrets, since their hashes are lost: %v", hashesErr)
	}
	r.finish(failed(event.ReasonPluginLost, errors.New("the plugin died during the run")).apply(result))
	if stored.Active() {
		return fmt.Errorf("the result of run %s cannot be stored: check that %s has room", stored.ID, e.config.StateDir)
	}
	if stored.Transient {
		return e.remove(stored)
	}
	return nil
}

// salvage ends the sandbox of a run that was cut off, saves what it left, and returns a result that has no status yet.
func (e *Engine) salvage(r *recorder) *event.Result {
	stored := r.journal.Run
	result, launched := recall(r)
	if stored.Damage != nil {
		r.warn("the run's record is damaged, so its conversation is not kept, and a login that it refreshed is not copied back")
	}
	result.ParentRunID = stored.Parent
	endSandbox(r, e.removeContainer(stored.ID))
	// Until a run has put its name to the session, its home may hold only part of the conversation.
	session, err := stored.Session()
	leaveHome(r, session.Latest == stored.ID || err != nil && launched)
	countRaw(r)
	// A harness starts a moment before that is recorded, so look for work either way.
	workspace, err := worktree.Open(stored.WorkspaceDir())
	if err == nil {
		saved, _ := saveWork(r, workspace)
		saved.addTo(result)
	} else if launched {
		r.warn("there is no diff: %v", err)
	} else if errors.Is(err, fs.ErrNotExist) && (stored.Workspace == stored.ID || wasToMakeWorkspace(stored)) { // the checkout was never finished
		_ = safefs.RemoveAll(stored.WorkspaceDir())
	}
	if origin, err := e.readOrigin(stored); err != nil && launched {
		r.warn("there is no report and no transcript, since the paths to take out of them are lost: %v", err)
	} else {
		saveRecords(r, origin, result, time.Time{})
	}
	return result
}

// recall rebuilds what the journal knows of a result.
func recall(r *recorder) (result *event.Result, launched bool) {
	result = &event.Result{}
	reader, err := r.journal.Read(0)
	if err != nil {
		return result, true
	}
	defer reader.Close()
	var damage error
	for line, err := reader.Next(); line != nil; line, err = reader.Next() {
		damage = cmp.Or(damage, err)
		var e event.Event
		_ = json.Unmarshal(line, &e)
		switch body := e.Body.(type) {
		case *event.Started:
			launched = true
		case *event.Session:
			result.SessionID = body.SessionID
		case *event.Usage:
			result.Usage.Add(*body)
		}
	}
	if damage != nil {
		r.warn("some of the run's events are damaged, so its usage may be too low")
	}
	launched = launched || damage != nil
	result.Usage.Partial = launched // what it spent last was never recorded
	return result, launched
}
