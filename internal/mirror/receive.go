package mirror

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// Receive writes the changes that the other end sends, and adds to missed those that it could not.
// Over all calls the tree grows by at most limit bytes. A file appears whole or not at all.
func (t *Tree) Receive(from io.Reader, limit int64, missed *Missed) error {
	limit = min(limit, 1<<60) // so that sums of it do not overflow
	at, err := t.newCursor()
	if err != nil {
		return err
	}
	defer at.close()
	top, err := at.dirs[0].Stat(".")
	if err != nil {
		return err
	}
	r := receiver{cursor: at, in: bufio.NewReaderSize(from, 64<<10), limit: limit, owner: top.Sys().(*syscall.Stat_t)}
	// An honest sender at most removes all that the tree may hold, and fills it again.
	for left := 2 * (t.sent + limit); ; {
		entry, err := readRecord(r.in)
		switch {
		case errors.Is(err, io.EOF):
			return io.ErrUnexpectedEOF
		case err != nil || entry.Kind == kindEnd:
			return err
		case entry.Kind == kindTooMany:
			return errTooMany
		}
		if left -= cost(entry.Size); left < 0 {
			return tooLarge(entry.name)
		}
		r.body = io.LimitedReader{R: r.in}
		if entry.Kind == kindFile {
			r.body.N = entry.Size + 1
		}
		err = r.apply(entry)
		if errors.Is(err, ErrTooLarge) || errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
			return err
		}
		// This is also where a broken stream shows.
		if _, err := io.CopyN(io.Discard, r.in, r.body.N); err != nil {
			return io.ErrUnexpectedEOF
		}
		if err != nil {
			missed.add(entry.name, err)
		}
	}
}

func tooLarge(name string) error { return fmt.Errorf("%w at %.200q", ErrTooLarge, name) }

type receiver struct {
	*cursor
	in    *bufio.Reader
	body  io.LimitedReader // what is left of the entry
	limit int64
	owner *syscall.Stat_t // of the top, to whom root gives what it writes
}

func (r *receiver) apply(entry record) error {
	if entry.Kind == kindMissed {
		return errors.New(entry.text)
	}
	if within(r.tree.skip, entry.name) {
		return errShut
	}
	dir, base, err := r.parentOf(entry.name)
	var old fs.FileInfo
	if err == nil {
		old, err = dir.Lstat(base)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist) && entry.Kind == kindRemove:
		return nil
	case err != nil && (dir == nil || !errors.Is(err, fs.ErrNotExist)):
		return err
	case old != nil && r.tree.isShut(old):
		return errShut
	}

	growth := cost(entry.Size)
	if entry.Kind == kindRemove {
		growth = 0
	}
	if old != nil && old.IsDir() {
		growth -= inodeBytes
	} else if old != nil {
		growth -= cost(old.Size())
	}
	if growth > r.limit-r.tree.grown {
		return tooLarge(entry.name)
	}
	switch entry.Kind {
	case kindRemove:
		err = dir.Remove(base)
	case kindDir:
		err = r.makeDir(dir, base, old, fs.FileMode(entry.Perm).Perm()|0o700)
	default:
		err = r.replace(dir, base, old, entry)
	}
	if err == nil {
		r.tree.grown += growth
	}
	return err
}

func (r *receiver) makeDir(parent *os.Root, base string, old fs.FileInfo, perm fs.FileMode) error {
	if old != nil && old.IsDir() {
		return parent.Chmod(base, perm|old.Mode()&(fs.ModeSetgid|fs.ModeSticky))
	}
	if old != nil {
		if err := parent.Remove(base); err != nil {
			return err
		}
	}
	if err := parent.Mkdir(base, 0o700); err != nil {
		return err
	}
	return errors.Join(parent.Chmod(base, perm), r.handOver(parent, base))
}

// replace never opens what is there, which may be a link to something else.
func (r *receiver) replace(parent *os.Root, base string, old fs.FileInfo, entry record) (err error) {
	top, part := r.dirs[0], r.tree.part
	defer func() {
		if err != nil {
			_ = top.Remove(part)
		}
	}()
	switch entry.Kind {
	case kindLink:
		err = top.Symlink(entry.text, part)
	case kindFIFO: // so that the diff can name it as left out
		err = syscall.Mkfifo(filepath.Join(r.tree.dir, part), 0o600)
	default:
		err = r.writeFile(top, part, entry)
	}
	if err == nil {
		err = r.handOver(top, part)
	}
	if err == nil && old != nil && old.IsDir() {
		err = parent.Remove(base)
	}
	if err == nil {
		err = top.Rename(part, entry.name)
	}
	if errors.Is(err, errShrank) {
		_ = top.Remove(part)
		return nil // the sender reports it
	}
	return err
}

var errShrank = errors.New("the file shrank while it was read")

func (r *receiver) writeFile(dir *os.Root, name string, entry record) error {
	file, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	var whole [1]byte
	if _, err = io.CopyN(file, &r.body, entry.Size); err == nil {
		_, err = io.ReadFull(&r.body, whole[:])
	}
	if err = errors.Join(err, file.Chmod(fs.FileMode(entry.Perm).Perm()|0o400), file.Close()); err != nil {
		return err
	}
	if whole[0] != 1 {
		return errShrank
	}
	return dir.Chtimes(name, time.Time{}, time.Unix(0, entry.Mtime))
}

func (r *receiver) handOver(dir *os.Root, name string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return dir.Lchown(name, int(r.owner.Uid), int(r.owner.Gid))
}
