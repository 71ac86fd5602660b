package apply

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/paddock-run/paddock/internal/worktree"
)

// A tree is the user's work tree. Its root keeps a path from leaving, and blockedAt keeps
// one from following a link inside, or entering the git directory under whatever name.
type tree struct {
	*os.Root
	gitDirs []fs.FileInfo
}

func openTree(repo worktree.Source) (*tree, error) {
	gitDir, gitErr := os.Stat(repo.GitDir)
	commonDir, commonErr := os.Stat(repo.CommonDir)
	if err := errors.Join(gitErr, commonErr); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(repo.Repo)
	return &tree{root, []fs.FileInfo{gitDir, commonDir}}, err
}

// blockedAt returns the first of a path's parents that exists and is no ordinary directory, or "".
func (t *tree) blockedAt(name string) string {
	for i := range len(name) {
		if name[i] != '/' {
			continue
		}
		info, err := t.Lstat(name[:i])
		if errors.Is(err, fs.ErrNotExist) {
			break
		}
		if err != nil || !info.IsDir() || slices.ContainsFunc(t.gitDirs, func(gitDir fs.FileInfo) bool { return os.SameFile(gitDir, info) }) {
			return name[:i]
		}
	}
	return ""
}

// file returns nil unless there is a regular file or a link at name.
func (t *tree) file(name string) (fs.FileInfo, error) {
	if t.blockedAt(name) != "" {
		return nil, nil
	}
	info, err := t.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.Mode().Type()&^fs.ModeSymlink != 0 {
		return nil, nil
	}
	return info, err
}

func (t *tree) isCheckout(dir string) bool {
	_, err := t.Lstat(dir + "/.git")
	return err == nil && t.blockedAt(dir+"/.git") == ""
}

// obstacle says why no file can be made at name, even after the deletions.
func (t *tree) obstacle(name string, deleted func(string) bool) (reason string) {
	if parent := t.blockedAt(name); parent != "" {
		if deleted(parent) {
			return ""
		}
		return fmt.Sprintf("%q is in the way: it is a file, a link or git's own directory", parent)
	}
	if _, err := t.Lstat(name); err != nil {
		return ""
	}
	_ = fs.WalkDir(t.FS(), name, func(below string, entry fs.DirEntry, err error) error {
		if err == nil && (entry.IsDir() || deleted(below)) {
			return nil
		}
		reason = fmt.Sprintf("%q is in the way", below)
		return fs.SkipAll
	})
	return reason
}

// checkUnchanged notices an editor's save since the file was read.
func (t *tree) checkUnchanged(name string, before fs.FileInfo) error {
	now, err := t.file(name)
	if err != nil || now == nil && before == nil {
		return err
	}
	if now == nil || before == nil || !os.SameFile(now, before) || now.Size() != before.Size() || !now.ModTime().Equal(before.ModTime()) {
		return fmt.Errorf("%q changed just now, so nothing was applied: try again", name)
	}
	return nil
}

// remove also takes the directories that it leaves empty, as git does, but not the one the user is in.
func (t *tree) remove(name string) error {
	if err := t.Remove(name); err != nil {
		return err
	}
	here, _ := os.Stat(".") // without it, nothing is the same file
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if info, _ := t.Lstat(dir); os.SameFile(info, here) {
			break
		}
		_ = t.Remove(dir) // one that holds anything stays
	}
	return nil
}

// put replaces the file at name in one step. old is what is there, and oldMode what git calls its mode.
func (t *tree) put(name, source, mode string, old fs.FileInfo, oldMode string) error {
	// Where case is ignored, what was just written can be this file, or a link above it.
	if now, err := t.file(name); err != nil || t.blockedAt(name) != "" || now != nil && old == nil {
		return errors.Join(errors.New("another file is in the way"), err)
	}
	if err := errors.Join(t.MkdirAll(path.Dir(name), 0o777), t.removeEmpty(name)); err != nil {
		return err
	}
	temp := path.Join(path.Dir(name), ".paddock-"+rand.Text())
	err := t.create(temp, source, mode)
	if err == nil && mode != modeSymlink && old != nil && old.Mode().IsRegular() {
		perm := old.Mode().Perm()
		if mode != oldMode {
			if perm &^= 0o111; mode == modeExecutable {
				perm |= (perm & 0o444) >> 2
			}
		}
		err = t.Chmod(temp, perm)
	}
	if err == nil {
		err = t.Rename(temp, name)
	}
	if err != nil {
		_ = t.Remove(temp)
	}
	return err
}

// removeEmpty removes name if it is a directory that holds only directories.
func (t *tree) removeEmpty(name string) error {
	if info, _ := t.Lstat(name); info == nil || !info.IsDir() {
		return nil
	}
	var dirs []string
	err := fs.WalkDir(t.FS(), name, func(below string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			dirs = append(dirs, below)
		}
		return err
	})
	for _, dir := range slices.Backward(dirs) {
		err = errors.Join(err, t.Remove(dir))
	}
	return err
}

func (t *tree) create(name, source, mode string) error {
	if mode == modeSymlink {
		target, err := os.ReadFile(source)
		if err != nil {
			return err
		}
		return t.Symlink(string(target), name)
	}
	content, err := os.Open(source)
	if err != nil {
		return err
	}
	defer content.Close()
	file, err := t.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, map[string]fs.FileMode{modeFile: 0o666, modeExecutable: 0o777}[mode])
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

func isExecutable(info fs.FileInfo) bool { return info.Mode()&0o100 != 0 }
