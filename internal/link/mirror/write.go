package mirror

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

var (
	errShrank = errors.New("the file shrank while it was read")
	errEdited = errors.New("it was changed here meanwhile")
)

// isEdited says that someone at this end has made or changed the file since the other end got it.
func (t *Tree) isEdited(p destination) bool {
	if !t.Shared || p.old == nil || p.old.IsDir() {
		return false
	}
	before := t.known[p.name]
	return before == nil || before.size != p.old.Size() || before.mtime != p.old.ModTime().UnixNano()
}

// clearTarget moves a file that was edited here aside, and removes what a rename would not replace.
func (r *receiver) clearTarget(p destination, forDir bool) error {
	if r.tree.isEdited(p) {
		aside := fmt.Sprintf("%.50s.yours-%s", p.base, strings.ToLower(rand.Text()[:6]))
		r.missed.add(p.name, fmt.Errorf("changed at both ends; yours is now %q", aside))
		return p.dir.Rename(p.base, aside)
	}
	if p.old != nil && p.old.IsDir() != forDir {
		return p.dir.Remove(p.base)
	}
	return nil
}

func (r *receiver) makeDir(p destination, entry record) error {
	perm := fs.FileMode(entry.Perm).Perm() | 0o700
	if p.old != nil && p.old.IsDir() {
		return p.dir.Chmod(p.base, perm|p.old.Mode()&(fs.ModeSetgid|fs.ModeSticky))
	}
	if err := r.clearTarget(p, true); err != nil {
		return err
	}
	if err := p.dir.Mkdir(p.base, 0o700); err != nil {
		return err
	}
	return errors.Join(p.dir.Chmod(p.base, perm), r.chown(p, p.base))
}

// replace never opens what is there, which may be a link to something else.
func (r *receiver) replace(p destination, entry record) (err error) {
	part := r.tree.part
	switch entry.Kind {
	case kindLink:
		err = p.dir.Symlink(entry.text, part)
	case kindFIFO: // so that the diff can name it as left out
		err = syscall.Mkfifo(filepath.Join(r.tree.dir, path.Dir(p.name), part), 0o600)
	default:
		err = r.writeFile(p.dir, part, entry)
	}
	if err == nil {
		err = r.chown(p, part)
	}
	if err == nil {
		p.old, _ = p.dir.Lstat(p.base) // again, since the file may have taken long to come
		err = r.clearTarget(p, false)
	}
	if err == nil {
		err = p.dir.Rename(part, p.base)
	}
	if err != nil {
		_ = p.dir.Remove(part)
		return err
	}
	if !r.tree.Shared {
		return nil
	}
	info, err := p.dir.Lstat(p.base)
	if err == nil {
		r.tree.known[p.name] = &stamp{state: stateOf(info)}
	}
	return err
}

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

// chown leaves an edited file with its owner.
func (r *receiver) chown(p destination, name string) error {
	owner := r.tree.Owner
	if owner == nil {
		return nil
	}
	if p.old != nil && p.old.Mode().IsRegular() {
		stat := p.old.Sys().(*syscall.Stat_t)
		owner = &Owner{int(stat.Uid), int(stat.Gid)}
	}
	return p.dir.Lchown(name, owner.UID, owner.GID)
}

// RemovePart removes the file that a process was receiving in dir when it died.
func RemovePart(dir, part string) {
	_ = filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == part {
			_ = os.Remove(name)
		}
		return nil
	})
}
