package apply

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/paddock-run/paddock/internal/git/gitcmd"
)

// stagingName is the directory in which files wait before and after they are in the work tree.
const (
	stagingName       = "paddock-apply"
	hiddenStagingName = "." + stagingName // outside git's directory
)

var errSaved = errors.New("it changed just now, and yours was kept")

// A writer changes files of a locked tree, each in one step, while the user may be saving them.
// It destroys none until finish has seen that it still holds what was merged.
type writer struct {
	tree      *tree
	gitDir    string
	staging   map[string]*os.Root // by path
	displaced []displaced
}

// A displaced file has left the work tree for a staging directory.
type displaced struct {
	from, at place
	read     snapshot // what it held when it was merged
	put      snapshot // what took its place
}

// A place is a path below a root.
type place struct {
	root *os.Root
	name string
}

// newWriter clears away what a killed apply of these paths left.
func newWriter(t *tree, gitDir string, names []string) *writer {
	_ = os.RemoveAll(filepath.Join(gitDir, stagingName)) // what stays is in nobody's way
	swept := map[string]bool{}
	for _, name := range names {
		if dir := stagingBeside(name); !swept[dir] && t.blockedAt(dir) == "" {
			swept[dir], _ = true, t.RemoveAll(dir)
		}
	}
	return &writer{tree: t, gitDir: gitDir, staging: map[string]*os.Root{}}
}

func stagingBeside(name string) string { return path.Join(path.Dir(name), hiddenStagingName) }

// stage gives use a free place from which a rename can reach name. That is in git's directory, where a killed apply
// litters nothing. If that one is read-only or on another mount, it is beside name, and git ignores it.
func (w *writer) stage(name string, use func(place) error) (err error) {
	for _, dir := range []string{filepath.Join(w.gitDir, stagingName), filepath.Join(w.tree.Name(), stagingBeside(name))} {
		if w.staging[dir] == nil {
			if err = w.openStaging(dir); err != nil {
				continue
			}
		}
		if err = use(place{w.staging[dir], rand.Text()}); !errors.Is(err, unix.EXDEV) {
			break
		}
	}
	return err
}

func (w *writer) openStaging(dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	w.staging[dir] = root
	return root.WriteFile(".gitignore", []byte("*\n"), 0o600)
}

// check notices a save since the file was read. Where case is ignored, it also notices what was just written under another name.
func (w *writer) check(name string, read snapshot) error {
	now, err := w.tree.snapshot(name)
	if err == nil && now != read {
		return errSaved
	}
	return err
}

// makeRoom readies the directories for a file at name.
func (w *writer) makeRoom(name string) error {
	if parent := w.tree.blockedAt(name); parent != "" {
		return fmt.Errorf("%q is in the way", parent)
	}
	return errors.Join(w.tree.MkdirAll(path.Dir(name), 0o777), w.tree.removeEmpty(name))
}

func (w *writer) remove(name string, read snapshot) error {
	if err := w.check(name, read); err != nil {
		return err
	}
	from := place{w.tree.Root, name}
	defer w.tree.prune(name)
	return w.stage(name, func(at place) error {
		err := rename(from, at, renameNoReplace)
		if err == nil {
			w.displaced = append(w.displaced, displaced{from: from, at: at, read: read})
		}
		return err
	})
}

// move takes the user's own file along, so that their edits are in the work tree at every moment.
// With respell, the two names are one file.
func (w *writer) move(from, to string, respell bool) error {
	if respell {
		return w.tree.Rename(from, to)
	}
	if err := errors.Join(w.makeRoom(to), w.check(to, snapshot{})); err != nil {
		return err
	}
	defer w.tree.prune(from)
	return rename(place{w.tree.Root, from}, place{w.tree.Root, to}, renameNoReplace)
}

// A newFile is what put writes.
type newFile struct {
	source string // holds the content, or a link's target
	mode   string
	perm   fs.FileMode // 0 leaves it to the umask
	sync   bool
}

func (w *writer) put(name string, file newFile, read snapshot) error {
	if err := w.makeRoom(name); err != nil {
		return err
	}
	to := place{w.tree.Root, name}
	return w.stage(name, func(at place) error {
		if err := file.create(at); err != nil {
			return err
		}
		put, err := takeSnapshot(at.root, at.name)
		if err := errors.Join(err, w.check(name, read)); err != nil {
			return err
		}
		if read == (snapshot{}) {
			return rename(at, to, renameNoReplace)
		}
		if err = rename(at, to, renameExchange); err == nil {
			w.displaced = append(w.displaced, displaced{to, at, read, put})
		}
		return err
	})
}

func (f newFile) create(at place) error {
	if f.mode == gitcmd.ModeSymlink {
		target, err := os.ReadFile(f.source)
		if err != nil {
			return err
		}
		return at.root.Symlink(string(target), at.name)
	}
	content, err := os.Open(f.source)
	if err != nil {
		return err
	}
	defer content.Close()
	file, err := at.root.OpenFile(at.name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, map[string]fs.FileMode{gitcmd.ModeFile: 0o666, gitcmd.ModeExecutable: 0o777}[f.mode])
	if err != nil {
		return err
	}
	if _, err = io.Copy(file, content); err == nil && f.perm != 0 {
		err = file.Chmod(f.perm)
	}
	if err == nil && f.sync {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// finish gives back each file that was saved between its check and its replacement, or later through a descriptor
// that was open by then. It returns their names.
func (w *writer) finish() (restored []string, err error) {
	for _, d := range w.displaced {
		if !d.at.holds(d.read) {
			restored = append(restored, d.from.name)
			err = errors.Join(err, w.restore(d))
		}
	}
	for dir, root := range w.staging {
		err = errors.Join(err, root.Close(), os.RemoveAll(dir))
		if below, outside := filepath.Rel(w.tree.Name(), dir); outside == nil && filepath.Dir(dir) != w.gitDir {
			w.tree.prune(below)
		}
	}
	return restored, err
}

func (w *writer) restore(d displaced) error {
	flag := uint(renameExchange)
	if d.put == (snapshot{}) {
		flag = renameNoReplace
	}
	if w.makeRoom(d.from.name) == nil && rename(d.at, d.from, flag) == nil && d.at.holds(d.put) {
		return fmt.Errorf("at %q: %w", d.from.name, errSaved)
	}
	aside := place{d.from.root, d.from.name + ".saved-" + rand.Text()[:6]}
	if err := rename(d.at, aside, renameNoReplace); err != nil {
		delete(w.staging, d.at.root.Name()) // so that it stays
		return fmt.Errorf("%q was saved just now, and that version is in %q: move it before you apply again (%w)", d.from.name, filepath.Join(d.at.root.Name(), d.at.name), err)
	}
	return fmt.Errorf("%q was saved twice just now: the other version is in %q", d.from.name, aside.name)
}

// holds is also true of a place that holds nothing, since nothing there can be lost.
func (p place) holds(want snapshot) bool {
	now, err := takeSnapshot(p.root, p.name)
	return errors.Is(err, fs.ErrNotExist) || err == nil && now == want
}

// rename is a plain one on a file system that lacks the flag, such as NFS. There only the check before it guards a save.
func rename(from, to place, flag uint) error {
	fromDir, err := from.root.Open(path.Dir(from.name))
	if err != nil {
		return err
	}
	defer fromDir.Close()
	toDir, err := to.root.Open(path.Dir(to.name))
	if err != nil {
		return err
	}
	defer toDir.Close()
	err = renameat(int(fromDir.Fd()), path.Base(from.name), int(toDir.Fd()), path.Base(to.name), flag)
	if errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return unix.Renameat(int(fromDir.Fd()), path.Base(from.name), int(toDir.Fd()), path.Base(to.name))
	} else if errors.Is(err, fs.ErrExist) {
		return errSaved
	}
	return err
}
