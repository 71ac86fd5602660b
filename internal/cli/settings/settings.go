// Package settings reads the command line's defaults from the user's file and a repository's, and adds them to a request.
package settings

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/paddock-run/paddock/adapters"
	"github.com/paddock-run/paddock/engine/request"
)

const maxFileBytes = 64 << 10

// A File is a settings file as it was at one moment, so that what is approved is what is used.
type File struct {
	Path     string // empty for a user with no home
	Exists   bool
	InRepo   bool
	Settings []Setting
}

// A Setting is one value of a file. A list or a mapping gives one for each of its entries.
type Setting struct {
	Key     string // the file's top-level key
	Adapter string // whose knob it is
	Name    string // of the variable, the limit, the knob or the cluster's option
	Value   string // in its canonical spelling
	File    *File
	Line    int

	amount  float64 // a limit's exact value
	forward request.Forward
}

// Label names the setting as an error in the file would.
func (s Setting) Label() string {
	return strings.Join(slices.DeleteFunc([]string{s.Key, s.Adapter, s.Name}, func(part string) bool { return part == "" }), ".")
}

// Source is the file and the line.
func (s Setting) Source() string { return fmt.Sprintf("%s:%d", s.File.Path, s.Line) }

// slot is the same for two settings if one replaces the other, and empty for one that nothing replaces.
func (s Setting) slot() string {
	switch s.Key {
	case keySetup:
		return ""
	case keyAllow:
		return keyAllow + " " + s.Value
	case keyForward:
		return fmt.Sprint(keyForward, " ", s.forward.Port)
	case keyEnv, keyPassEnv:
		return keyEnv + " " + s.Name
	case keyKubernetes:
		return s.Label() + " " + s.entry()
	}
	return s.Label()
}

// Merge returns what holds of the files' settings. A later file wins, but cannot take a run off a cluster.
func Merge(files ...*File) (merged []Setting) {
	for _, file := range files {
		for _, s := range file.Settings {
			if s.Key == keyRuntime && slices.ContainsFunc(merged, Setting.choosesCluster) {
				continue
			}
			if slot := s.slot(); slot != "" {
				merged = slices.DeleteFunc(merged, func(earlier Setting) bool { return earlier.slot() == slot })
			}
			merged = append(merged, s)
		}
	}
	slices.SortStableFunc(merged, func(a, b Setting) int { return slices.Index(keys, a.Key) - slices.Index(keys, b.Key) })
	return merged
}

// LoadUser reads paddock/settings.yaml in the XDG config directory.
func LoadUser() (*File, error) {
	dir := os.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(os.Getenv("HOME"), ".config")
	}
	if !filepath.IsAbs(dir) {
		return &File{}, nil // a relative one would lie in the repository
	}
	return load(&File{Path: filepath.Join(dir, "paddock", "settings.yaml")})
}

// LoadRepo reads paddock.yaml in top. The caller takes it through the gate before using it.
func LoadRepo(top string) (*File, error) {
	return load(&File{Path: filepath.Join(top, "paddock.yaml"), InRepo: true})
}

func load(f *File) (*File, error) {
	if _, err := os.Lstat(f.Path); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return f, nil
	}
	source, err := f.read()
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = fmt.Errorf("it cannot be read: %w", pathErr.Err)
	}
	if err != nil {
		return nil, &adapters.Error{File: f.Path, Message: err.Error()}
	}
	f.Exists = true
	if err := f.parse(source); err != nil {
		return nil, err
	}
	return f, nil
}

func (f *File) read() ([]byte, error) {
	mode := os.O_RDONLY | syscall.O_NONBLOCK // a FIFO must not hang the open
	if f.InRepo {
		mode |= syscall.O_NOFOLLOW
	}
	file, err := os.OpenFile(f.Path, mode, 0)
	if f.InRepo && errors.Is(err, syscall.ELOOP) {
		return nil, errors.New("a symbolic link in a repository is not followed: put the file itself here")
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.New("not a regular file: replace it with one, or remove it")
	}
	source, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(source) > maxFileBytes {
		return nil, fmt.Errorf("larger than %d KiB, the limit for settings: move a long setup into a script", maxFileBytes>>10)
	}
	return source, err
}

// Misnamed returns a warning if the file is absent and one that ends in .yml stands in its place.
func (f *File) Misnamed() string {
	other := strings.TrimSuffix(f.Path, "yaml") + "yml"
	if _, err := os.Lstat(other); f.Exists || f.Path == "" || err != nil {
		return ""
	}
	return fmt.Sprintf("%s is not read: rename it to %s", other, filepath.Base(f.Path))
}
