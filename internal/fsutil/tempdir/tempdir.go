// Package tempdir makes temporary directories that can be told from those of a
// process that died: the maker holds a lock on each, which the kernel frees.
package tempdir

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"

	"github.com/paddock-run/paddock/internal/fsutil/safefs"
)

// Make is os.MkdirTemp for a directory that [Sweep] spares until remove is called, or this process dies.
func Make(parent, prefix string) (dir string, remove func() error, err error) {
	// Keeps a sweep from coming between the making and the locking.
	guard, err := lock(parent, syscall.LOCK_SH)
	if err != nil {
		return "", nil, err
	}
	defer guard.Close()
	if dir, err = os.MkdirTemp(parent, prefix); err != nil {
		return "", nil, err
	}
	held, err := lock(dir, syscall.LOCK_SH)
	if err != nil {
		return "", nil, errors.Join(err, os.Remove(dir))
	}
	return dir, func() error { return errors.Join(safefs.RemoveAll(dir), held.Close()) }, nil
}

// Sweep removes the entries of parent that fit the pattern and that nobody has locked. What it misses waits for the next.
func Sweep(parent, pattern string) {
	for name, held := range lockUnused(parent, pattern) {
		_ = safefs.RemoveAll(name)
		_ = held.Close()
	}
}

func lockUnused(parent, pattern string) map[string]*os.File {
	guard, err := lock(parent, syscall.LOCK_EX|syscall.LOCK_NB)
	if err != nil {
		return nil
	}
	defer guard.Close()
	names, _ := guard.Readdirnames(-1)
	locked := map[string]*os.File{}
	for _, name := range names {
		if fits, _ := filepath.Match(pattern, name); !fits {
			continue
		}
		name = filepath.Join(parent, name)
		if held, err := lock(name, syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
			locked[name] = held
		}
	}
	return locked
}

func lock(name string, how int) (*os.File, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), how); err != nil {
		return nil, errors.Join(&os.PathError{Op: "lock", Path: name, Err: err}, file.Close())
	}
	return file, nil
}
