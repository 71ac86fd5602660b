package safefs

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

// maxOpenDirs bounds the descriptors that RemoveAll holds at once.
const maxOpenDirs = 32

// RemoveAll removes name and everything below it, whatever its modes and depth.
// A missing name is not an error.
func RemoveAll(name string) error {
	info, err := os.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if info.IsDir() {
		_ = os.Chmod(name, 0o700) // if it mattered, the removal says so
		top, err := os.OpenRoot(name)
		if err != nil {
			return err
		}
		defer top.Close()
		r := remover{top: top, hoisted: true}
		for r.hoisted {
			r.hoisted = false
			if err := r.empty(top, ".", 0); err != nil {
				return err
			}
		}
	}
	return os.Remove(name)
}

// A remover moves directories that lie too deep up to the top, for another pass.
type remover struct {
	top     *os.Root
	hoisted bool
}

func (r *remover) empty(dir *os.Root, rel string, depth int) error {
	f, err := dir.Open(".")
	if err != nil {
		return err
	}
	names, err := f.Readdirnames(-1)
	f.Close()
	for _, name := range names {
		failed := dir.Remove(name)
		if failed == nil || errors.Is(failed, fs.ErrNotExist) {
			continue
		}
		if child, notDir := openChild(dir, name, 0o700, true); notDir == nil {
			if depth == maxOpenDirs {
				r.hoisted = true
				failed = r.top.Rename(path.Join(rel, name), rand.Text())
			} else if failed = r.empty(child, path.Join(rel, name), depth+1); failed == nil {
				failed = dir.Remove(name)
			}
			child.Close()
		}
		err = cmp.Or(err, failed)
	}
	return err
}

// Create writes a new file below root, with exactly this mode whatever the umask. It replaces nothing and follows no link at name.
func Create(root *os.Root, name string, mode fs.FileMode, content io.Reader) error {
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Chmod(mode), file.Close())
}

// WriteAtomic replaces the file at name, so that a reader, or a crash, sees all
// of the old content or all of the new. A link at name is replaced, not followed.
func WriteAtomic(name string, data []byte, perm fs.FileMode) error {
	f, err := os.CreateTemp(filepath.Dir(name), ".tmp-*")
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Chmod(perm), f.Sync(), f.Close()); err == nil {
		err = os.Rename(f.Name(), name)
	}
	if err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return nil
}
