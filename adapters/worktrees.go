package adapters

import (
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/paddock-run/paddock/internal/fsutil/safefs"
)

// A worktree is a checkout, together with the git directory that all checkouts of its repository share.
// Both paths are real. The zero value stands for a directory that belongs to no repository, or cannot show that it does.
//
// git is not asked, since it believes whatever a checkout's own .git says.
type worktree struct{ top, common string }

// worktreeAround returns the worktree that holds a real, absolute path.
func worktreeAround(path string) worktree {
	for dir := filepath.Dir(path); dir != path; path, dir = dir, filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return worktreeAt(dir)
		}
	}
	return worktree{}
}

// worktreeAt believes a linked worktree only if the repository, in its own git directory, names it too.
func worktreeAt(top string) worktree {
	if info, err := os.Lstat(filepath.Join(top, ".git")); err == nil && info.IsDir() {
		return worktree{top, filepath.Join(top, ".git")}
	}
	entry := realPath(readPointer(top, ".git", "gitdir: "))
	if list := filepath.Dir(entry); filepath.Base(list) == "worktrees" && listedTop(entry) == top {
		return worktree{top, filepath.Dir(list)}
	}
	return worktree{}
}

// listedTop returns the worktree that a directory below GIT_DIR/worktrees is for.
func listedTop(entry string) string {
	return realPath(filepath.Dir(readPointer(entry, "gitdir", "")))
}

// readPointer returns the absolute path that a small regular file holds, or nothing.
func readPointer(dir, name, prefix string) string {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return ""
	}
	defer root.Close()
	file, _, err := safefs.OpenAsIs(root, name)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, 4096))
	target, ok := strings.CutPrefix(strings.TrimRight(string(text), "\r\n"), prefix)
	if !ok || target == "" {
		return ""
	}
	return inWorkspace(dir, target)
}

// sharedKeys returns where else than under its own real path the approval of a file may be kept: under the same file
// of each other worktree, and under [worktree.repositoryKey].
func sharedKeys(path string) (keys []string) {
	own := worktreeAround(path)
	if own == (worktree{}) {
		return nil
	}
	tops, list := []string{filepath.Dir(own.common)}, filepath.Join(own.common, "worktrees")
	if info, err := os.Lstat(list); err == nil && info.IsDir() {
		entries, _ := os.ReadDir(list)
		for _, entry := range entries {
			if entry.IsDir() {
				tops = append(tops, listedTop(filepath.Join(list, entry.Name())))
			}
		}
	}
	for _, top := range tops {
		if top != own.top && filepath.IsAbs(top) && worktreeAt(top).common == own.common {
			keys = append(keys, filepath.Join(top, strings.TrimPrefix(path, own.top)))
		}
	}
	return append(keys, own.repositoryKey(path))
}

// repositoryKey keeps the last approval from a linked worktree after that is removed. It is no path, so no file has it.
func (w worktree) repositoryKey(path string) string {
	return w.common + "\x00" + strings.TrimPrefix(path, w.top)
}

func (w worktree) isLinked() bool { return w.top != "" && w.common != filepath.Join(w.top, ".git") }

// portableMounts is [Adapter.Mounts] with the sources that stay in the adapter's own worktree made relative to it.
func (a *Adapter) portableMounts() []Mount {
	mounts, top := a.Mounts(), realPath(a.Workspace)
	if top == "" || worktreeAround(realPath(a.Path)).top != top {
		return mounts
	}
	for i, mount := range mounts {
		if below, err := filepath.Rel(top, mount.Source); err == nil && filepath.IsLocal(below) && !filepath.IsAbs(a.Spec.Sandbox.Mounts[i].Source) {
			mounts[i].Source = below
		}
	}
	return mounts
}
