package safefs

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
)

// A Walker visits trees that may change while it reads them. Each step opens one name in a directory that is
// already open, so a link that is swapped in leads nowhere. Unlike io/fs, it takes names that are not UTF-8.
//
// The limits hold for all of a Walker's walks together.
type Walker struct {
	// Entries and Bytes are how many more entries, and bytes of regular files, may be visited.
	// Bytes of [math.MaxInt64] is no limit, since two sparse files can add up to more.
	Entries, Bytes int64
	// Exceeded is the error for passing a limit. If it is nil, that is [ErrTooLarge].
	Exceeded error
	// Skip, if set, leaves out a path and all below it. What it leaves out is not read and does not count.
	Skip func(path string) bool
	// Unreadable, if set, is told of each path that cannot be listed or looked at, and the walk goes on without it.
	Unreadable func(path string)
	// Mend gives the owner the permissions that reading takes. It is for a sandbox's files, never the user's.
	Mend bool
}

// Entry is a file of any type that a [Walker] has found. It is valid until the visit returns.
type Entry struct {
	fs.FileInfo
	Path string   // from the root, with slashes
	Link string   // a symbolic link's target
	Dir  *os.Root // holds the entry

	mend bool
}

// Walk visits name, which is "." for the root itself, and all below it: parents first, and children in the order of
// their names. A visit of a directory may return [fs.SkipDir]. A failure to read is an [fs.PathError] with the entry's Path.
func (w *Walker) Walk(ctx context.Context, root *os.Root, name string, visit func(Entry) error) error {
	if name != "." && w.skips(name) {
		return nil
	}
	if parent := path.Dir(name); parent != "." {
		dir, err := openDir(root, parent, w.Mend)
		if err != nil {
			return w.failed(name, err)
		}
		defer dir.Close()
		root = dir
	}
	return w.walk(ctx, root, name, visit)
}

func (w *Walker) walk(ctx context.Context, parent *os.Root, name string, visit func(Entry) error) (err error) {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	base, entry := path.Base(name), Entry{Path: name, Dir: parent, mend: w.Mend}
	if entry.FileInfo, err = parent.Lstat(base); err == nil && entry.Mode().Type() == fs.ModeSymlink {
		entry.Link, err = parent.Readlink(base)
	}
	if err != nil {
		return w.failed(name, err)
	}
	if err := w.Count(entry); err != nil {
		return err
	}
	if err := visit(entry); errors.Is(err, fs.SkipDir) {
		return nil
	} else if err != nil || !entry.IsDir() {
		return err
	}
	dir, err := openDir(parent, base, w.Mend)
	if err != nil {
		return w.failed(name, err)
	}
	defer dir.Close()
	children, err := w.list(dir, name)
	if err != nil {
		return err
	}
	for _, child := range children {
		if err := w.walk(ctx, dir, child, visit); err != nil {
			return err
		}
	}
	return nil
}

// Count takes one entry out of the limits. A walk calls it for each that it visits.
func (w *Walker) Count(info fs.FileInfo) error {
	if info.Mode().IsRegular() && w.Bytes != math.MaxInt64 {
		w.Bytes -= info.Size()
	}
	if w.Entries--; w.Entries < 0 || w.Bytes < 0 {
		return cmp.Or(w.Exceeded, ErrTooLarge)
	}
	return nil
}

// list reads in batches, so that a directory with too many entries fails before it fills memory.
func (w *Walker) list(dir *os.Root, name string) (children []string, err error) {
	listing, err := dir.Open(".")
	if err != nil {
		return nil, w.failed(name, err)
	}
	defer listing.Close()
	for int64(len(children)) <= w.Entries {
		batch, err := listing.Readdirnames(1024)
		if errors.Is(err, io.EOF) {
			slices.Sort(children)
			return children, nil
		} else if err != nil {
			return nil, w.failed(name, err)
		}
		for _, base := range batch {
			if child := path.Join(name, base); !w.skips(child) {
				children = append(children, child)
			}
		}
	}
	return nil, cmp.Or(w.Exceeded, ErrTooLarge)
}

func (w *Walker) skips(name string) bool { return w.Skip != nil && w.Skip(name) }

func (w *Walker) failed(name string, err error) error {
	if w.Unreadable == nil {
		return readError(name, err)
	}
	w.Unreadable(name)
	return nil
}

// Read hands use the content of a regular file, and no more of it than the walk counted.
func (e Entry) Read(use func(content io.Reader) error) error {
	file, _, err := openFile(e.Dir, path.Base(e.Path), e.mend)
	if err != nil {
		return readError(e.Path, err)
	}
	defer file.Close()
	return use(io.LimitReader(file, e.Size()))
}

// Chown changes the entry's owner. For a link, that is the link's own.
func (e Entry) Chown(uid, gid int) error { return e.Dir.Lchown(path.Base(e.Path), uid, gid) }

func readError(name string, err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	return &fs.PathError{Op: "read", Path: name, Err: err}
}
