package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/redact"
	"github.com/paddock-run/paddock/internal/runstore"
	"github.com/paddock-run/paddock/internal/safefs"
	"github.com/paddock-run/paddock/internal/worktree"
)

// sweep gives a result to every run whose plugin died. A run that fails here is tried again when it is read.
func (e *Engine) sweep() {
	unfinished, _ := e.store.Unfinished()
	for _, stored := range unfinished {
		_ = e.recoverRun(stored)
	}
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
	r.forgotten = loadFingerprints(stored)
	result, launched := recall(stored)
	result.ParentRunID = stored.Parent
	endSandbox(r, e.removeContainer(stored.ID))
	// Until a run has put its name to the session, its home may hold only part of the conversation.
	session, _ := stored.Session()
	leaveHome(r, session.Latest == stored.ID)
	countRaw(r)
	// A harness starts a moment before that is recorded, so look for work either way.
	workspace, err := worktree.Open(stored.WorkspaceDir())
	if err == nil {
		saved, _ := saveWork(r, workspace)
		saved.addTo(result)
	} else if !launched && stored.Parent == "" {
		_ = safefs.RemoveAll(stored.WorkspaceDir())
	}
	saveRecords(r, e.loadOrigin(stored), result, time.Time{})
	r.finish(failed(event.ReasonPluginLost, errors.New("the plugin died during the run")).apply(result))
	if stored.Active() {
		return fmt.Errorf("the result of run %s cannot be stored: check that %s has room", stored.ID, e.config.StateDir)
	}
	if stored.Transient {
		return e.remove(stored)
	}
	return nil
}

// recall rebuilds what the journal knows of a result.
func recall(stored *runstore.Run) (result *event.Result, launched bool) {
	result = &event.Result{}
	reader, err := stored.Read(0)
	if err != nil {
		return result, true
	}
	defer reader.Close()
	for line, _ := reader.Next(); line != nil; line, _ = reader.Next() {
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
	return result, launched
}
