package runstore

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/paddock-run/paddock/container"
)

// containers/ID says that a run may have a container, and in which engine. It is written
// before the engine is asked for one, and outlasts the run until that is known to be gone.

// pendingSuffix marks a container that the engine has not yet been seen to make.
const pendingSuffix = ".pending"

// ContainerNote is such a file.
type ContainerNote struct {
	Engine container.Endpoint `json:"engine"`
	State  string             `json:"state"`
	Asked  time.Time          `json:"asked"`
	// Pending says that a request to make the container may still be on its way.
	Pending bool `json:"-"`
	// Copied says that the file came from another state directory, which still answers for the container.
	Copied bool `json:"-"`
}

// NoteContainer comes before the request to make one.
func (j *Journal) NoteContainer(engine container.Endpoint) error {
	return WriteJSON(j.store.Path("containers", j.ID+pendingSuffix), ContainerNote{Engine: engine, State: j.store.dir, Asked: time.Now().UTC()})
}

// ConfirmContainer follows that request. If it fails, the note is only kept for longer.
func (j *Journal) ConfirmContainer() {
	name := j.store.Path("containers", j.ID)
	_ = os.Rename(name+pendingSuffix, name)
}

// ForgetContainer drops a run's note.
func (s *Store) ForgetContainer(id string) {
	_ = os.Remove(s.Path("containers", id+pendingSuffix))
	_ = os.Remove(s.Path("containers", id))
}

// Container returns a run's note, or nil if it has none. With an error, the run may have a container in any engine.
func (s *Store) Container(id string) (*ContainerNote, error) {
	var note ContainerNote
	name := s.Path("containers", id)
	data, err := os.ReadFile(name)
	if note.Pending = errors.Is(err, fs.ErrNotExist); note.Pending {
		name += pendingSuffix
		data, err = os.ReadFile(name)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err == nil && (json.Unmarshal(data, &note) != nil || note.State == "") {
		err = errors.New("it names no engine")
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %s", name, describe(err))
	}
	theirs, err := os.Stat(note.State)
	ours, _ := os.Stat(s.dir)
	note.Copied = !errors.Is(err, fs.ErrNotExist) && !os.SameFile(theirs, ours) // one that cannot be looked at may be in use
	return &note, nil
}

// PostponeContainer keeps a run's note out of [Store.LeftContainers] for a while, by dating it ahead.
func (s *Store) PostponeContainer(id string, delay time.Duration) {
	for _, name := range []string{id, id + pendingSuffix} {
		_ = os.Chtimes(s.Path("containers", name), time.Time{}, time.Now().Add(delay))
	}
}

// LeftContainers returns the ids of the runs that have ended and still have a note that is due.
func (s *Store) LeftContainers() (ids []string) {
	names, _ := s.names("containers")
	for _, name := range names {
		if info, err := os.Stat(s.Path("containers", name)); err != nil || info.ModTime().After(time.Now()) {
			continue
		}
		id := strings.TrimSuffix(name, pendingSuffix)
		if isID(id) && !s.stub(id).Active() {
			ids = append(ids, id)
		}
	}
	return ids
}
