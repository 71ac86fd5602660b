// Package treecache keeps trees of files by key, for any number of processes. A tree is made
// once, however many ask for it at the same time, and nobody sees half of one. Start with [Cache.Get].
package treecache

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/paddock-run/paddock/internal/fsutil/safefs"
)

// The limits of one tree.
const (
	MaxBytes = 32 << 30
	maxFiles = 2_000_000
	maxDepth = 100
)

const (
	treeName = "tree"
	// sizeName is written last, so it marks a tree as whole.
	sizeName = "size.json"
	lockPoll = 50 * time.Millisecond
)

// ErrInUse is the error for removing an entry that is being read or made.
var ErrInUse = errors.New("in use")

// Cache is a directory with one subdirectory for each key. That subdirectory is also the key's lock.
type Cache string

// Entry is a tree that stays as it is until it is closed.
type Entry struct {
	Dir  string
	lock *os.File
}

// Close lets the entry be removed. A second call is harmless.
func (e *Entry) Close() { _ = e.lock.Close() }

// Get returns the tree for key, which is a plain file name. If that is missing or damaged, fill makes it in an empty
// directory, and an error of fill's leaves nothing behind. waiting, which may be nil, is called once if another is at it.
func (c Cache) Get(ctx context.Context, key string, waiting func(), fill func(dir string) error) (*Entry, error) {
	dir := filepath.Join(string(c), key)
	for polls := 0; ; polls++ {
		entry, err := open(ctx, dir, fill)
		if !errors.Is(err, errBusy) {
			return entry, err
		}
		if polls == 1 && waiting != nil { // the first may be only a look
			waiting()
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(lockPoll):
		}
	}
}

var errBusy = errors.New("another process has the lock")

func open(ctx context.Context, dir string, fill func(string) error) (_ *Entry, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	held, err := os.Open(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errBusy
	} else if err != nil {
		return nil, err
	}
	entry := &Entry{Dir: filepath.Join(dir, treeName), lock: held}
	filled := false
	defer func() {
		if !filled {
			entry.Close()
		}
	}()
	if err := lock(held, syscall.LOCK_SH); err != nil {
		return nil, err
	}
	if !isWhole(ctx, dir) {
		if err := errors.Join(context.Cause(ctx), lock(held, syscall.LOCK_EX)); err != nil {
			return nil, err
		}
		// A change of lock is two steps, so another may have come between them, here and below.
		if !isWhole(ctx, dir) {
			if err := remake(ctx, dir, fill); err != nil {
				return nil, errors.Join(err, safefs.RemoveAll(dir))
			}
		}
		if err := lock(held, syscall.LOCK_SH); err != nil {
			return nil, err
		}
	}
	filled = true
	_ = os.Chtimes(dir, time.Time{}, time.Now()) // its last use, which only pruning goes by
	return entry, nil
}

// lock also fails for a directory that has been removed since it was opened.
func lock(dir *os.File, how int) error {
	if err := syscall.Flock(int(dir.Fd()), how|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return errBusy
	} else if err != nil {
		return fmt.Errorf("lock %s: %w", dir.Name(), err)
	}
	held, _ := dir.Stat()
	if named, _ := os.Stat(dir.Name()); !os.SameFile(held, named) {
		return errBusy
	}
	return nil
}

func remake(ctx context.Context, dir string, fill func(string) error) error {
	tree := filepath.Join(dir, treeName)
	if err := errors.Join(safefs.RemoveAll(filepath.Join(dir, sizeName)), safefs.RemoveAll(tree), os.Mkdir(tree, 0o700)); err != nil {
		return err
	}
	if err := fill(tree); err != nil {
		return err
	}
	found, err := Measure(ctx, tree)
	if err != nil {
		return err
	}
	data, _ := json.Marshal(found)
	return safefs.WriteAtomic(filepath.Join(dir, sizeName), data, 0o600)
}

// Size is how much a tree holds.
type Size struct {
	Files int64 `json:"files"`
	Bytes int64 `json:"bytes"`
}

// Measure refuses a tree that is past the limits, and gives its owner the right to read all of it.
func Measure(ctx context.Context, dir string) (Size, error) {
	walker := safefs.Walker{
		Entries: maxFiles, Bytes: MaxBytes, Mend: true,
		Exceeded: fmt.Errorf("the files take more than %d GiB, are more than %d, or lie over %d directories deep", MaxBytes>>30, maxFiles, maxDepth),
	}
	err := safefs.InRoot(dir, func(root *os.Root) error {
		return walker.Walk(ctx, root, ".", func(found safefs.Entry) error {
			if strings.Count(found.Path, "/") > maxDepth {
				return walker.Exceeded
			}
			return nil
		})
	})
	return Size{Files: maxFiles - walker.Entries, Bytes: MaxBytes - walker.Bytes}, err
}

// isWhole notices what a power cut or a cleaner does: files that are gone or empty.
func isWhole(ctx context.Context, dir string) bool {
	var want Size
	if data, err := os.ReadFile(filepath.Join(dir, sizeName)); err != nil || json.Unmarshal(data, &want) != nil {
		return false
	}
	got, err := Measure(ctx, filepath.Join(dir, treeName))
	return err == nil && got == want
}

// Info describes an entry.
type Info struct {
	Key      string
	LastUsed time.Time
	Dir      string // its tree, which may be changing
}

// List returns every entry, those that are being made or were left unfinished too.
func (c Cache) List() (all []Info, err error) {
	keys, err := os.ReadDir(string(c))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, key := range keys {
		if info, err := key.Info(); err == nil && info.IsDir() {
			all = append(all, Info{Key: key.Name(), LastUsed: info.ModTime(), Dir: filepath.Join(string(c), key.Name(), treeName)})
		}
	}
	return all, err
}

// Remove deletes an entry, unless it is in use.
func (c Cache) Remove(key string) error {
	dir := filepath.Join(string(c), key)
	held, err := os.Open(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer held.Close()
	if err := lock(held, syscall.LOCK_EX); errors.Is(err, errBusy) {
		return ErrInUse
	} else if err != nil {
		return err
	}
	return errors.Join(safefs.RemoveAll(filepath.Join(dir, sizeName)), safefs.RemoveAll(dir))
}
