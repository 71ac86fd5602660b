// Package runstore keeps runs on disk. Several processes can share one store:
// a run belongs to whoever holds its lock, which the kernel frees when they die.
package runstore

import (
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/paddock-run/paddock/internal/home"
	"github.com/paddock-run/paddock/internal/safefs"
)

// format is the version of everything below the state directory.
const format = "1"

// ErrNotFound marks a name that fits no run, or more than one.
var ErrNotFound = errors.New("no such run")

// Store is a state directory.
type Store struct{ dir string }

// Record is what is known of a run besides its events. It holds no secret.
type Record struct {
	ID      string            `json:"id"`
	Created time.Time         `json:"created"`
	Adapter string            `json:"adapter"`
	Title   string            `json:"title"` // the start of the task
	Labels  map[string]string `json:"labels,omitempty"`
	KeyHash string            `json:"key_hash,omitempty"` // from HashKey
	// Workspace names the directory below work/ that holds the run's files.
	Workspace string `json:"workspace"`
	// Exclude is what paddock itself had the harness write there.
	Exclude []string `json:"exclude,omitempty"`
	// Dir is the repository or the workdir.
	Dir      string   `json:"dir,omitempty"`
	Parent   string   `json:"parent,omitempty"` // the run that this one resumed
	Settings Settings `json:"settings,omitzero"`
	// Transient marks a preflight, which is never listed and is removed when it ends.
	Transient bool `json:"transient,omitempty"`

	// What is to be taken from the private home at the end, and what never is.
	Logins          []home.Login `json:"logins,omitempty"`
	SessionPaths    []string     `json:"session_paths,omitempty"`
	CredentialPaths []string     `json:"credential_paths,omitempty"`
}

// Settings are the parts of a request that a resume inherits.
type Settings struct {
	BaseRef   string            `json:"base_ref,omitempty"`
	Image     string            `json:"image,omitempty"`
	BaseImage string            `json:"base_image,omitempty"`
	Config    map[string]string `json:"config,omitempty"`
	// Withheld are the keys of Config whose values held a secret.
	Withheld []string `json:"withheld,omitempty"`
}

// Open makes the directory if need be, and refuses one from a later release.
func Open(dir string) (*Store, error) {
	s := &Store{dir: dir}
	found, err := os.ReadFile(s.Path("format"))
	switch version := strings.TrimSpace(string(found)); {
	case errors.Is(err, fs.ErrNotExist):
		err = s.initialise()
	case err == nil && version != format:
		err = fmt.Errorf("its format is %q and this paddock reads %s: upgrade paddock", version, format)
	case err == nil:
		err = s.makeDirs() // a backup or a cleaner may have dropped the empty ones
	}
	if err != nil {
		return nil, fmt.Errorf("state directory %s: %w; PADDOCK_HOME chooses another", dir, err)
	}
	return s, nil
}

var subdirs = []string{"runs", "active", "containers", "work", "cache", "locks", "tmp"}

func (s *Store) makeDirs() error {
	for _, name := range subdirs {
		if err := os.MkdirAll(s.Path(name), 0o700); err != nil {
			return err
		}
	}
	return nil
}

// initialise takes over no directory that holds anything, since the sweep and prune would delete from it.
func (s *Store) initialise() error {
	for _, name := range subdirs {
		if found, _ := s.names(name); len(found) == 0 {
			continue
		}
		if _, err := os.Stat(s.Path("format")); err != nil { // or another process has just come first
			return fmt.Errorf("it is not paddock's, and paddock would delete from its %s/: use a new or empty one", name)
		}
	}
	if err := s.makeDirs(); err != nil {
		return err
	}
	if err := os.Chmod(s.dir, 0o700); err != nil {
		return err
	}
	return safefs.WriteAtomic(s.Path("format"), []byte(format+"\n"), 0o600)
}

// Path is a path below the state directory.
func (s *Store) Path(elements ...string) string {
	return filepath.Join(append([]string{s.dir}, elements...)...)
}

// Run is a stored run.
type Run struct {
	Record
	store *Store
}

// Path is a path among the run's own files.
func (r *Run) Path(elements ...string) string {
	return r.store.Path(append([]string{"runs", r.ID}, elements...)...)
}

// WorkspaceDir is where the run's checkout is kept.
func (r *Run) WorkspaceDir() string { return r.store.Path("work", r.Workspace) }

// Save writes the record.
func (r *Run) Save() error {
	data, err := json.MarshalIndent(r.Record, "", "  ")
	if err != nil {
		return err
	}
	return safefs.WriteAtomic(r.Path("run.json"), append(data, '\n'), 0o600)
}

func newID() string {
	var id [6]byte
	_, _ = rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

func (s *Store) load(id string) (*Run, error) {
	run := &Run{store: s}
	data, err := os.ReadFile(s.Path("runs", id, "run.json"))
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(data, &run.Record); err != nil {
		return nil, fmt.Errorf("run %s: %w", id, err)
	}
	run.ID = id
	return run, nil
}

func (s *Store) names(dir string) ([]string, error) {
	entries, err := os.ReadDir(s.Path(dir))
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

// List returns every run, newest first.
func (s *Store) List() ([]*Run, error) {
	ids, err := s.names("runs")
	if err != nil {
		return nil, err
	}
	var runs []*Run
	for _, id := range ids {
		// One that is being made or removed has no record, and is not a run.
		if run, err := s.load(id); err == nil && !run.Transient {
			runs = append(runs, run)
		}
	}
	slices.SortFunc(runs, func(a, b *Run) int { return b.Created.Compare(a.Created) })
	return runs, nil
}

// Newest returns the newest run that fits, or nil.
func (s *Store) Newest(fits func(*Run) bool) (*Run, error) {
	runs, err := s.List()
	if i := slices.IndexFunc(runs, fits); i >= 0 {
		return runs[i], nil
	}
	return nil, err
}

// Find takes an id, a unique prefix of one, or "last".
func (s *Store) Find(name string) (*Run, error) {
	if _, err := hex.DecodeString(name); err == nil && name != "" {
		if run, err := s.load(name); !errors.Is(err, fs.ErrNotExist) {
			return run, err
		}
	}
	runs, err := s.List()
	if err != nil {
		return nil, err
	}
	if name == "last" && len(runs) > 0 {
		return runs[0], nil
	}
	runs = slices.DeleteFunc(runs, func(run *Run) bool { return name == "" || !strings.HasPrefix(run.ID, name) })
	switch len(runs) {
	case 0:
		return nil, fmt.Errorf("%w: %q; `paddock ls` lists them", ErrNotFound, name)
	case 1:
		return runs[0], nil
	}
	return nil, fmt.Errorf("%w: %q is the start of %d ids; type more of it", ErrNotFound, name, len(runs))
}

// Remove deletes a run's own files. Its workspace is the caller's to remove.
func (r *Run) Remove() error {
	if err := os.Remove(r.Path("run.json")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	r.releaseKey()
	return safefs.RemoveAll(r.Path())
}
