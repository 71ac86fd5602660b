package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/errs/errclass"
	"github.com/paddock-run/paddock/internal/git/worktree"
	"github.com/paddock-run/paddock/internal/state/runstore"
)

func (e *Engine) find(name string) (*runstore.Run, error) {
	stored, err := e.store.Find(name)
	if errors.Is(err, runstore.ErrNotFound) {
		return nil, errclass.Mark(request.ErrNotFound, err)
	} else if err != nil {
		return nil, err
	}
	return stored, e.recoverRun(stored)
}

// findEnded is for callers that need the run's record.
func (e *Engine) findEnded(name string) (*runstore.Run, error) {
	stored, err := e.find(name)
	if err != nil {
		return nil, err
	}
	return stored, cmp.Or(checkEnded(stored), stored.Damage)
}

func checkEnded(stored *runstore.Run) error {
	if stored.Active() {
		return errclass.Mark(request.ErrActive, fmt.Errorf("run %s is still going: wait for it, or `paddock cancel %[1]s`", stored.ID))
	}
	return nil
}

// Flusher is a writer that is told when nothing more is coming for now.
type Flusher interface {
	io.Writer
	Flush() error
}

// Events writes a run's events from seq on, as JSON lines, and returns after the result.
func (e *Engine) Events(ctx context.Context, name string, from uint64, w Flusher) error {
	stored, err := e.find(name)
	if err != nil {
		return err
	}
	reader, err := stored.Read(from)
	if err != nil {
		return err
	}
	defer reader.Close()
	for {
		if ended, err := copyEvents(w, reader); ended || err != nil {
			return err
		}
		if err := reader.Wait(ctx); err != nil {
			return err
		}
		if err := e.recoverRun(stored); err != nil {
			return err
		}
	}
}

// EventsSoFar yields the events that a run has now, from seq on, and waits for no more.
func (e *Engine) EventsSoFar(name string, from uint64) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		stored, err := e.find(name)
		var reader *runstore.Reader
		if err == nil {
			reader, err = stored.Read(from)
		}
		if err != nil {
			yield(event.Event{}, err)
			return
		}
		defer reader.Close()
		for {
			var next event.Event
			line, err := reader.Next()
			if line == nil && (err == nil || errors.Is(err, io.EOF)) {
				return
			} else if err == nil {
				err = json.Unmarshal(line, &next)
			}
			if !yield(next, err) || err != nil {
				return
			}
		}
	}
}

func copyEvents(w Flusher, reader *runstore.Reader) (ended bool, err error) {
	for {
		line, err := reader.Next()
		if err != nil && !errors.Is(err, io.EOF) {
			return false, errors.Join(err, w.Flush())
		}
		if line == nil {
			return err != nil, w.Flush()
		}
		if _, err := w.Write(line); err != nil {
			return false, err
		}
	}
}

// Runs describes the named run or, with no name, all that have the labels, newest first.
// A damaged run is listed with its problem. Naming one whose result is lost is an error, or it would pass for one that is going.
func (e *Engine) Runs(name string, labels map[string]string) ([]request.RunInfo, error) {
	if name != "" {
		return e.oneRun(name, labels)
	}
	stuck := e.sweep()
	stored, err := e.store.List()
	if err != nil {
		return nil, err
	}
	infos := []request.RunInfo{}
	for _, run := range stored {
		if !hasLabels(run.Labels, labels) {
			continue
		}
		info, err := describeRun(run)
		if errors.Is(err, fs.ErrNotExist) {
			continue // removed since it was listed
		} else if err = cmp.Or(run.Damage, err, stuck[run.ID]); err != nil {
			info.Problem = err.Error()
		}
		infos = append(infos, info)
	}
	return infos, nil
}

func (e *Engine) oneRun(name string, labels map[string]string) ([]request.RunInfo, error) {
	run, err := e.find(name)
	if err != nil || !hasLabels(run.Labels, labels) {
		return []request.RunInfo{}, err
	}
	info, err := describeRun(run)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errclass.Mark(request.ErrNotFound, fmt.Errorf("run %s has been removed", run.ID))
	} else if err != nil {
		return nil, err
	}
	_, noteErr := e.containerNote(run.ID)
	if err := cmp.Or(run.Damage, noteErr); err != nil {
		info.Problem = err.Error()
	}
	return []request.RunInfo{info}, nil
}

func describeRun(run *runstore.Run) (request.RunInfo, error) {
	info := request.RunInfo{ID: run.ID, Adapter: run.Adapter, Title: run.Title, Dir: run.Dir, ParentRunID: run.Parent, Labels: run.Labels, Created: run.Created}
	last, err := run.Result()
	if err != nil {
		info.Ended = run.Modified()
	} else if last != nil {
		info.Ended, info.Result = last.Time, last.Body.(*event.Result)
	}
	return info, err
}

func hasLabels(have, want map[string]string) bool {
	for key, value := range want {
		if got, ok := have[key]; !ok || got != value {
			return false
		}
	}
	return true
}

// Remove deletes a run that has ended, damaged or not, with its checkout.
func (e *Engine) Remove(name string) error {
	stored, err := e.find(name)
	if err == nil {
		err = checkEnded(stored)
	}
	if err != nil {
		return err
	}
	return e.remove(stored)
}

// checkEvicted keeps a crashed run whose recovery moved a .git out of its workdir. That can be days later, so it may be the user's.
func checkEvicted(stored *runstore.Run) error {
	evicted := worktree.Evicted(stored.WorkspaceDir())
	if len(evicted) == 0 {
		return nil
	}
	if last, err := stored.Result(); err == nil && last != nil {
		if result, ok := last.Body.(*event.Result); ok && result.Reason != event.ReasonPluginLost {
			return nil
		}
	}
	return fmt.Errorf("after run %s crashed, a .git that may be yours was moved out of %s to %s: move it back or delete it first", stored.ID, cmp.Or(stored.Dir, "its workdir"), evicted[0])
}

// remove takes the workspace and the session with the last run that has them.
func (e *Engine) remove(stored *runstore.Run) error {
	if err := checkEvicted(stored); err != nil {
		return err
	}
	_, err := e.store.Remove(context.Background(), stored)
	return err
}
