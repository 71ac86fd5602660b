package diskuse

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// inodeBytes is the least that anything counts for, or empty files would be free.
	inodeBytes = 4 << 10
	// maxDepth bounds the descriptors that a walk holds, which are two for each level.
	maxDepth = 256
	// largeBytes is the size from which a file is remembered, so that one moved during a walk counts once.
	largeBytes = 256 << 10
)

type inode struct{ device, number uint64 }

func identify(stat *unix.Stat_t) inode {
	return inode{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev is narrower on macOS
}

func isDir(stat *unix.Stat_t) bool { return stat.Mode&unix.S_IFMT == unix.S_IFDIR }

// tally is one walk of files that are changing under it. It follows no link.
type tally struct {
	ctx     context.Context
	since   time.Time
	ceiling int64 // a total above it ends the walk; 0 for none
	seen    map[inode]bool

	total, changed int64
	changedOn      map[uint64]int64 // by device
	incomplete     bool             // a directory was too deep, or could not be read
}

// add says whether the inode is new to the walk.
func (t *tally) add(stat *unix.Stat_t) bool {
	bytes := max(stat.Blocks*512, inodeBytes)
	if isDir(stat) || stat.Nlink != 1 || bytes >= largeBytes {
		if t.seen[identify(stat)] {
			return false
		}
		t.seen[identify(stat)] = true
	}
	t.total += bytes
	if time.Unix(stat.Ctim.Unix()).After(t.since) {
		t.changed += bytes
		t.changedOn[identify(stat).device] += bytes
	}
	return true
}

func (t *tally) finished() bool {
	return t.ctx.Err() != nil || t.ceiling > 0 && t.total > t.ceiling
}

// addPinned counts what fd stands for, and all below it.
func (t *tally) addPinned(fd, depth int) {
	var stat unix.Stat_t
	if t.failed(unix.Fstat(fd, &stat)) || !t.add(&stat) || !isDir(&stat) {
		return
	}
	var system unix.Statfs_t
	if unix.Fstatfs(fd, &system) == nil && system.Blocks == 0 {
		return // /proc and the like
	}
	caller := os.Geteuid()
	ours := int(stat.Uid) == caller
	if mode := uint32(stat.Mode) & 0o7777; ours && caller != 0 && mode&0o500 != 0o500 && setMode(fd, mode|0o500) == nil { //nolint:unconvert // as Dev
		defer func() {
			var now unix.Stat_t
			if unix.Fstat(fd, &now) == nil && now.Mode == stat.Mode|0o500 {
				_ = setMode(fd, mode)
			}
		}()
	}
	// Another user's closed directory is none of the sandbox's doing.
	if err := t.addEntries(fd, depth); ours || !errors.Is(err, unix.EACCES) {
		t.failed(err)
	}
}

func (t *tally) addEntries(pinned, depth int) error {
	fd, err := unix.Openat(pinned, ".", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	dir := os.NewFile(uintptr(fd), "directory")
	defer dir.Close()
	for !t.finished() {
		names, err := dir.Readdirnames(256)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		for _, name := range names {
			if err := t.addEntry(fd, name, depth+1); err != nil && !errors.Is(err, unix.ENOENT) {
				return err
			}
		}
	}
	return nil
}

func (t *tally) addEntry(parent int, name string, depth int) error {
	var stat unix.Stat_t
	if err := unix.Fstatat(parent, name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	if !isDir(&stat) {
		t.add(&stat)
		return nil
	}
	if depth > maxDepth {
		t.incomplete = true
		return nil
	}
	fd, err := pin(parent, name)
	if err != nil {
		return err
	}
	t.addPinned(fd, depth)
	return unix.Close(fd)
}

// failed reports whether there is an error, which makes the count incomplete unless the file was only deleted.
func (t *tally) failed(err error) bool {
	t.incomplete = t.incomplete || err != nil && !errors.Is(err, unix.ENOENT)
	return err != nil
}
