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
// A container's id is its run's, or that and a dash and more if the run has several.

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
func (s *Store) NoteContainer(id string, engine container.Endpoint) error {
	return WriteJSON(s.Path("containers", id+pendingSuffix), ContainerNote{Engine: engine, State: s.dir, Asked: time.Now().UTC()})
}

// ConfirmContainer follows that request. If it fails, the note is only kept for longer.
func (s *Store) ConfirmContainer(id string) {
	name := s.Path("containers", id)
	_ = os.Rename(name+pendingSuffix, name)
}

// ForgetContainer drops a container's note.
func (s *Store) ForgetContainer(id string) {
	_ = os.Remove(s.Path("containers", id+pendingSuffix))
	_ = os.Remove(s.Path("containers", id))
}

// Container returns a container's note, or nil if it has none. With an error, the container may be in any engine.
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

// PostponeContainer keeps a note out of [Store.LeftContainers] for a while, by dating it ahead.
func (s *Store) PostponeContainer(id string, delay time.Duration) {
	for _, name := range []string{id, id + pendingSuffix} {
		_ = os.Chtimes(s.Path("containers", name), time.Time{}, time.Now().Add(delay))
	}
}

// OtherContainers returns the ids of a run's noted containers, but for the one that has the run's own id.
func (s *Store) OtherContainers(runID string) (ids []string) {
	names, _ := s.names("containers")
	for _, name := range names {
		if strings.HasPrefix(name, runID+"-") && isContainerNote(name) {
			ids = append(ids, strings.TrimSuffix(name, pendingSuffix))
		}
	}
	return ids
}

// isContainerNote passes over what other programs leave in the directory, and over a note that is still being written.
func isContainerNote(name string) bool {
	runID, rest, _ := strings.Cut(strings.TrimSuffix(name, pendingSuffix), "-")
	return isID(runID) && strings.Trim(rest, "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
}

// LeftContainers returns the ids of the containers whose runs have ended, and whose notes are due.
func (s *Store) LeftContainers() (ids []string) {
	names, _ := s.names("containers")
	for _, name := range names {
		if info, err := os.Stat(s.Path("containers", name)); err != nil || info.ModTime().After(time.Now()) {
			continue
		}
		id := strings.TrimSuffix(name, pendingSuffix)
		if runID, _, _ := strings.Cut(id, "-"); isContainerNote(name) && !s.stub(runID).Active() {
			ids = append(ids, id)
		}
	}
	return ids
}
