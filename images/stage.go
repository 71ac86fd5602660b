package images

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/paddock-run/paddock/internal/fsutil/tempdir"
)

// withStaged copies exactly the recipe's files to a private directory, which lasts until use returns.
// The engine reads the copy, so nothing can change between the check and the build.
func (r *Recipe) withStaged(ctx context.Context, tempDir string, use func(dir string) error) (err error) {
	tempDir = cmp.Or(tempDir, os.TempDir())
	if err := os.MkdirAll(tempDir, 0o700); err != nil {
		return err
	}
	private, remove, err := tempdir.Make(tempDir, "paddock-build-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, remove()) }()
	dir := filepath.Join(private, "context")
	if err := errors.Join(os.Mkdir(dir, 0o700), os.Chmod(dir, 0o755)); err != nil {
		return err
	}
	if err := r.stage(ctx, dir); err != nil {
		return err
	}
	return use(dir)
}

func (r *Recipe) stage(ctx context.Context, dir string) error {
	to, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer to.Close()
	open := os.OpenFile
	if r.contextDir != "" {
		root, err := os.OpenRoot(r.contextDir)
		if err != nil {
			return err
		}
		defer root.Close()
		if err := r.checkModes(root); err != nil {
			return err
		}
		open = root.OpenFile
	}
	files := withParents(r.files)
	names := slices.Sorted(maps.Keys(files))
	for _, name := range names {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := r.stageEntry(to, open, name, files[name]); err != nil {
			return err
		}
	}
	// Modes come last, children first, because a directory may be read-only.
	for _, name := range slices.Backward(names) {
		if mode := files[name].mode; mode.Type() != fs.ModeSymlink {
			if err := to.Chmod(name, mode.Perm()); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkModes fails if a type, a mode or a link's target has changed. Contents are checked as they are copied.
func (r *Recipe) checkModes(root *os.Root) error {
	for name, file := range r.files {
		info, err := root.Lstat(name)
		if err != nil || modeOf(info) != file.mode {
			return changed(name)
		}
		if file.mode.Type() == fs.ModeSymlink {
			if target, _ := root.Readlink(name); target != file.content {
				return changed(name)
			}
		}
	}
	return nil
}

func changed(name string) error {
	return fmt.Errorf("%q changed since the build was checked: run again", name)
}

// withParents adds the directories that only lead to the files, with a mode that no umask changes.
func withParents(files map[string]entry) map[string]entry {
	all := maps.Clone(files)
	for name := range files {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if _, ok := all[dir]; ok {
				break
			}
			all[dir] = entry{mode: fs.ModeDir | 0o755}
		}
	}
	return all
}

// stageEntry makes a directory or a link as it was recorded, and copies a file if it is unchanged.
func (r *Recipe) stageEntry(to *os.Root, open opener, name string, file entry) error {
	switch file.mode.Type() {
	case fs.ModeDir:
		return to.Mkdir(name, 0o700)
	case fs.ModeSymlink:
		return to.Symlink(file.content, name)
	}
	staged, err := to.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	content, err := hashFile(open, cmp.Or(r.programs[name], name), staged)
	if err = errors.Join(err, staged.Close()); err != nil {
		return fmt.Errorf("staging %q for the build: %w", name, err)
	}
	if content != file.content {
		return changed(name)
	}
	return nil
}
