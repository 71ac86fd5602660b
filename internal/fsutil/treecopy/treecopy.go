// Package treecopy copies a cached tree of files for one run, on every core.
package treecopy

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/paddock-run/paddock/internal/errs/panics"
	"github.com/paddock-run/paddock/internal/fsutil/safefs"
)

// keptMode leaves out setuid and setgid, which a copy on this machine must never have.
const keptMode = fs.ModePerm | fs.ModeSticky

// Owner is the user to whom a copy is given.
type Owner struct{ UID, GID int }

// Options may be zero.
type Options struct {
	Owner *Owner // nil keeps the caller's
	// Skip, if set, leaves out a path and all below it. It is called from several goroutines.
	Skip func(path string) bool
}

// Copy adds the files, links and directories of from to the directory to, with their modes and times. What to has
// already stays, and no link is followed on either side. Nothing may write from meanwhile, and the caller has bounded
// its size and depth. A file system that can share blocks between files does so, but no file is ever a hard link.
func Copy(ctx context.Context, from, to string, options Options) error {
	// A worker that waits for its subdirectories keeps its place, so there are more places than cores.
	c := copier{Options: options, places: semaphore.NewWeighted(int64(4 * runtime.GOMAXPROCS(0)))}
	return safefs.InRoot(from, func(source *os.Root) error {
		return safefs.InRoot(to, func(target *os.Root) error { return c.contents(ctx, source, target, "") })
	})
}

type copier struct {
	Options
	places *semaphore.Weighted
}

func (c copier) contents(ctx context.Context, from, to *os.Root, dir string) (err error) {
	listing, err := from.Open(".")
	if err != nil {
		return err
	}
	defer listing.Close()
	workers, ctx := errgroup.WithContext(ctx)
	defer func() { err = cmp.Or(workers.Wait(), err) }()
	for {
		batch, err := listing.Readdir(256)
		if errors.Is(err, io.EOF) {
			return nil
		}
		for _, info := range batch {
			name := path.Join(dir, info.Name())
			switch {
			case err != nil || c.Skip != nil && c.Skip(name):
			case info.IsDir() && c.places.TryAcquire(1):
				workers.Go(panics.Guard(func() error {
					defer c.places.Release(1)
					return c.directory(ctx, from, to, name, info)
				}))
			case info.IsDir():
				err = c.directory(ctx, from, to, name, info)
			default:
				err = c.leaf(from, to, info)
			}
		}
		if err = cmp.Or(err, context.Cause(ctx)); err != nil {
			return err
		}
	}
}

func (c copier) directory(ctx context.Context, from, to *os.Root, name string, info fs.FileInfo) error {
	base := info.Name()
	made := to.Mkdir(base, 0o700)
	if made != nil && !errors.Is(made, fs.ErrExist) {
		return made
	}
	target, err := safefs.OpenDir(to, base)
	if errors.Is(err, safefs.ErrWrongType) {
		return nil
	} else if err != nil {
		return err
	}
	defer target.Close()
	source, err := safefs.OpenDir(from, base)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := c.contents(ctx, source, target, name); err != nil || made != nil {
		return err
	}
	// Last, since the mode may forbid writing, as in Go's module cache.
	return errors.Join(c.handOver(to, base), to.Chmod(base, info.Mode()&keptMode), to.Chtimes(base, time.Time{}, info.ModTime()))
}

// leaf passes over sockets and FIFOs.
func (c copier) leaf(from, to *os.Root, info fs.FileInfo) (err error) {
	name := info.Name()
	switch info.Mode().Type() {
	case 0:
		err = file(from, to, info)
	case fs.ModeSymlink:
		var link string
		if link, err = from.Readlink(name); err == nil {
			err = to.Symlink(link, name)
		}
	default:
		return nil
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return c.handOver(to, name)
}

func file(from, to *os.Root, info fs.FileInfo) error {
	name := info.Name()
	content, _, err := safefs.Open(from, name)
	if err != nil {
		return err
	}
	defer content.Close()
	if err := safefs.Create(to, name, info.Mode()&keptMode, content); err != nil {
		return err
	}
	return to.Chtimes(name, time.Time{}, info.ModTime()) // compilers and Python's bytecode go by it
}

func (c copier) handOver(dir *os.Root, name string) error {
	if c.Owner == nil {
		return nil
	}
	return dir.Lchown(name, c.Owner.UID, c.Owner.GID)
}
