package runstore

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/paddock-run/paddock/engine/event"
)

// Damaged says that one of the run's files cannot be used. It does not wrap cause: a missing file is no missing run.
func (r *Run) Damaged(file string, cause error) error {
	return fmt.Errorf("run %s is damaged: %s: %s. Restore the file, or remove the run with `paddock rm %[1]s`", r.ID, r.Path(file), describe(cause))
}

// describe leaves out the path, which the caller has named.
func describe(cause error) string {
	if failure, ok := errors.AsType[*fs.PathError](cause); ok {
		cause = failure.Err
	}
	return cause.Error()
}

// load returns nil if there is no such run. A run whose record cannot be read is still a run.
func (s *Store) load(id string) *Run {
	if !isID(id) {
		return nil
	}
	run, err := s.readRecord(id)
	if errors.Is(err, fs.ErrNotExist) {
		if !s.stub(id).hasBegun() {
			return nil
		}
		run, err = s.readRecord(id) // it may have been made just now
	}
	if err != nil {
		return s.withoutRecord(id, err)
	}
	return run
}

func (s *Store) readRecord(id string) (*Run, error) {
	run := s.stub(id)
	data, err := os.ReadFile(run.Path(recordFile))
	if err != nil {
		return nil, err
	}
	var record Record
	if json.Unmarshal(data, &record) != nil || record.Created.IsZero() || !isID(record.Workspace) {
		return nil, errors.New("it is not a run's record")
	}
	run.Record, run.ID = record, id
	return run, nil
}

func (s *Store) stub(id string) *Run { return &Run{Record: Record{ID: id, Workspace: id}, store: s} }

// hasBegun is false for a run that is still being made, since its record comes before its first event.
func (r *Run) hasBegun() bool {
	for _, name := range []string{journalFile, resultFile} {
		if info, err := os.Stat(r.Path(name)); err == nil && info.Size() > 0 {
			return true
		}
	}
	return false
}

// withoutRecord stands in for a lost record with what the run's other files tell.
func (s *Store) withoutRecord(id string, cause error) *Run {
	run := s.stub(id)
	run.Created, run.Damage = run.guessCreated(), run.Damaged(recordFile, cause)
	if workspace := run.findWorkspace(); workspace != "" {
		run.Workspace = workspace
	} else {
		run.anyWorkspace = true
		run.Damage = fmt.Errorf("%w. It may have used any run's checkout, so none is deleted until then", run.Damage)
	}
	return run
}

// findWorkspace returns "" if nothing tells.
func (r *Run) findWorkspace() string {
	if _, err := os.Stat(r.store.Path("work", r.ID)); err == nil {
		return r.ID
	}
	if last, _ := r.Result(); last != nil {
		result := last.Body.(*event.Result)
		if result.ParentRunID == "" && result.Reason != event.ReasonPluginLost { // a recovery may not have known the parent either
			return r.ID
		}
		if parent, err := r.store.readRecord(result.ParentRunID); err == nil {
			return parent.Workspace
		}
	}
	ids, _ := r.store.ids("sessions")
	for _, id := range ids {
		if session, _ := r.store.stub(id).Session(); session.Latest == r.ID {
			return id
		}
	}
	return ""
}

// guessCreated is never before the run was created, so that an earlier run cannot pass for the last.
func (r *Run) guessCreated() time.Time {
	if reader, err := r.Read(0); err == nil {
		defer reader.Close()
		var first event.Event
		if line, err := reader.Next(); err == nil && json.Unmarshal(line, &first) == nil && !first.Time.IsZero() {
			return first.Time
		}
	}
	return r.Modified()
}

// Modified is when a file was last added to the run or, if that cannot be read, the present.
func (r *Run) Modified() time.Time { return modified(r.Path()) }

func modified(name string) time.Time {
	info, err := os.Stat(name)
	if err != nil {
		return time.Now().UTC()
	}
	return info.ModTime().UTC()
}

// MayShare is false only if the two runs are known to have different workspaces.
func (r *Run) MayShare(other *Run) bool {
	return r.Workspace == other.Workspace || r.anyWorkspace || other.anyWorkspace
}

// setAside moves a file that can never be read out of the way of a recovery, and says whether it did.
func setAside(name string) bool {
	file, err := os.OpenFile(name, os.O_RDWR, 0)
	if err == nil {
		_ = file.Close()
	}
	lasting := errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EISDIR) || errors.Is(err, syscall.EIO)
	return lasting && os.Rename(name, name+".damaged") == nil
}
