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
	"golang.org/x/sys/unix"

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
	made, err := to.Open(".")
	if err != nil {
		return err
	}
	defer made.Close()
	source, target := openDir{from, int(listing.Fd())}, openDir{to, int(made.Fd())}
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
				err = c.leaf(source, target, info)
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
func (c copier) leaf(from, to openDir, info fs.FileInfo) (err error) {
	switch name := info.Name(); info.Mode().Type() {
	case 0:
		err = c.file(from, to, info)
	case fs.ModeSymlink:
		var link string
		if link, err = from.Readlink(name); err == nil {
			err = to.Symlink(link, name)
		}
		if err == nil {
			err = c.handOver(to.Root, name)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// file makes its own system calls, since those of [os.Root] are twice as many, and every run waits for this.
func (c copier) file(from, to openDir, info fs.FileInfo) error {
	name, mode := info.Name(), info.Mode().Perm()
	if mode&0o400 == 0 {
		_ = from.Chmod(name, mode|0o400) // if it mattered, the open says so
	}
	source, err := from.open(name, unix.O_RDONLY)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := to.open(name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
	if err != nil {
		return err
	}
	_, err = io.CopyN(target, source, info.Size())
	if err == nil && c.Owner != nil {
		err = target.Chown(c.Owner.UID, c.Owner.GID)
	}
	modified := unix.NsecToTimespec(info.ModTime().UnixNano()) // compilers and Python's bytecode go by it
	return errors.Join(err, target.Chmod(mode), target.Close(),
		unix.UtimesNanoAt(to.fd, name, []unix.Timespec{modified, modified}, unix.AT_SYMLINK_NOFOLLOW))
}

// openDir is a directory with its descriptor.
type openDir struct {
	*os.Root
	fd int
}

func (d openDir) open(name string, flags int) (*os.File, error) {
	fd, err := unix.Openat(d.fd, name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return os.NewFile(uintptr(fd), name), nil
}

func (c copier) handOver(dir *os.Root, name string) error {
	if c.Owner == nil {
		return nil
	}
	return dir.Lchown(name, c.Owner.UID, c.Owner.GID)
}
