// Package tempdir makes temporary directories that can be told from those of a
// process that died: the maker holds a lock on each, which the kernel frees.
package tempdir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/paddock-run/paddock/internal/fsutil/safefs"
)

// Make is os.MkdirTemp for a directory that [Sweep] spares until remove is called, or this process dies.
func Make(parent, prefix string) (dir string, remove func() error, err error) {
	// Keeps a sweep from coming between the making and the locking.
	guard := lockOf(parent)
	defer guard.Close()
	if err := guard.RLock(); err != nil {
		return "", nil, err
	}
	if dir, err = os.MkdirTemp(parent, prefix); err != nil {
		return "", nil, err
	}
	held := lockOf(dir)
	if err := held.RLock(); err != nil {
		return "", nil, errors.Join(err, os.Remove(dir))
	}
	return dir, func() error { return errors.Join(safefs.RemoveAll(dir), held.Close()) }, nil
}

// Sweep removes the entries of parent that fit the pattern and that nobody has locked. What it misses waits for the next.
func Sweep(parent, pattern string) {
	guard := lockOf(parent)
	if free, _ := guard.TryLock(); !free {
		return
	}
	// Whatever is listed under the guard has had its lock taken.
	names, _ := fs.Glob(os.DirFS(parent), pattern)
	_ = guard.Close()
	for _, name := range names {
		held := lockOf(filepath.Join(parent, name))
		if free, _ := held.TryLock(); free {
			_ = safefs.RemoveAll(held.Path())
			_ = held.Close()
		}
	}
}

func lockOf(name string) *flock.Flock { return flock.New(name, flock.SetFlag(os.O_RDONLY)) }
