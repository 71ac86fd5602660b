package runstore

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/paddock-run/paddock/adapters/interpret"
	"github.com/paddock-run/paddock/internal/safefs"
)

// Session is what a run and those that resume it share, besides the workspace.
type Session struct {
	ID    string          `json:"id,omitempty"` // the harness's
	Carry interpret.Carry `json:"carry"`
	// RawBytes is the size of the raw streams kept so far.
	RawBytes int64 `json:"raw_bytes,omitempty"`
	// Latest is the last run that worked on it, and LatestCreated outlasts that run's record.
	Latest        string    `json:"latest,omitempty"`
	LatestCreated time.Time `json:"latest_created,omitzero"`
}

func (r *Run) sessionDir() string { return r.store.Path("sessions", r.Workspace) }

// SessionFiles is where the files of the home that a resume needs are kept.
func (r *Run) SessionFiles() string { return filepath.Join(r.sessionDir(), "home") }

// Session returns the zero value until one has been saved.
func (r *Run) Session() (session Session, err error) {
	data, err := os.ReadFile(filepath.Join(r.sessionDir(), "session.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return session, nil
	} else if err != nil {
		return session, err
	}
	return session, json.Unmarshal(data, &session)
}

// SaveSession is for the owner of the one run that is active on the workspace.
func (j *Journal) SaveSession(session Session) error {
	data, err := json.Marshal(session)
	if err == nil {
		err = os.MkdirAll(j.sessionDir(), 0o700)
	}
	if err != nil {
		return err
	}
	return safefs.WriteAtomic(filepath.Join(j.sessionDir(), "session.json"), data, 0o600)
}

// RemoveShared deletes the workspace and the session.
func (r *Run) RemoveShared() error {
	return errors.Join(safefs.RemoveAll(r.WorkspaceDir()), safefs.RemoveAll(r.sessionDir()))
}

// Exclusively runs a look at the stored runs and the change that depends on it, with no other in between, in any process.
func (s *Store) Exclusively(ctx context.Context, step func() error) error {
	lock := flock.New(s.Path("locks", "runs"), flock.SetPermissions(0o600))
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return err
	}
	return step()
}
