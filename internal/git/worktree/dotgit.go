package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/paddock-run/paddock/internal/fsutil"
	"github.com/paddock-run/paddock/internal/fsutil/hostpath"
	"github.com/paddock-run/paddock/internal/fsutil/safefs"
	"github.com/paddock-run/paddock/internal/git/gitcmd"
)

// A dotGit is a .git entry that a --workdir had at the start. A mount hides it,
// so the harness cannot change or remove it, but it can rename a directory above it.
type dotGit struct {
	Path  string
	Inode uint64
	IsDir bool
	Repo  int // the private repository that stands in for it, or noRepo
}

const noRepo = -1

func (b *builder) findDotGits(ctx context.Context) error {
	_, err := eachDotGit(ctx, b.Root(), func(found safefs.Entry) error {
		if !found.IsDir() && !found.Mode().IsRegular() {
			return fmt.Errorf("%q in --workdir is a link or a special file, which cannot be masked: remove it, or use --repo", found.Path)
		}
		b.DotGits = append(b.DotGits, dotGit{found.Path, stampOf(found).Inode, found.IsDir(), noRepo})
		return nil
	})
	return err
}

func (b *builder) hasDotGit(dir string) bool {
	return slices.ContainsFunc(b.DotGits, func(d dotGit) bool { return d.Path == join(dir, ".git") })
}

func (b *builder) writeMasks(ctx context.Context) error {
	dir := b.path("masks")
	err := errors.Join(os.MkdirAll(filepath.Join(dir, "empty"), 0o755), gitcmd.WriteFile(dir, gitFile(noRepo), "gitdir: "+sandboxGit+"/none\n"))
	for i, d := range b.DotGits {
		n := slices.IndexFunc(b.Repos, func(r repo) bool { return d.Path == join(r.Path, ".git") })
		if b.DotGits[i].Repo = n; n != noRepo && !d.IsDir {
			err = errors.Join(err, gitcmd.WriteFile(dir, gitFile(n), "gitdir: "+sandboxRepo(n)+"\n"))
		}
	}
	return errors.Join(err, b.chown(ctx, dir))
}

func gitFile(repo int) string     { return "file-" + strconv.Itoa(repo) }
func sandboxRepo(repo int) string { return sandboxGit + "/repo-" + strconv.Itoa(repo) }

// masks hides d behind its private repository or, for a nested one, behind nothing.
func (w *Workspace) masks(d dotGit) []Mount {
	mask := Mount{Source: w.path("masks", gitFile(d.Repo)), Target: sandboxRoot + "/" + d.Path, ReadOnly: true, Private: true}
	switch {
	case d.Repo == noRepo && d.IsDir:
		mask.Source = w.path("masks", "empty")
	case d.IsDir:
		mask.Source, mask.ReadOnly = w.path(w.gitDir(d.Repo)), false
	case d.Repo != noRepo:
		return []Mount{mask, {Source: w.path(w.gitDir(d.Repo)), Target: sandboxRepo(d.Repo), Private: true}}
	}
	return []Mount{mask}
}

// CanMask is false where the workdir ignores case. A mount hides a .git there, and .GIT still leads to it.
func (w *Workspace) CanMask() bool {
	return !slices.ContainsFunc(w.DotGits, func(d dotGit) bool {
		dir := filepath.Join(w.Root(), path.Dir(d.Path))
		return hostpath.Same(dir+"/.git", dir+"/.GIT")
	})
}

// evictPlanted moves every .git that the harness made out of the workdir.
func (w *Workspace) evictPlanted() (warnings notes, err error) {
	var kept []dotGit
	var evicted, moved []string
	var stuck error
	unsearched, err := eachDotGit(context.Background(), w.Root(), func(found safefs.Entry) error {
		name, info := found.Path, found.FileInfo
		i := slices.IndexFunc(w.DotGits, func(d dotGit) bool {
			// The top one has no parent to rename, so its name is proof enough.
			return d.Path == name && path.Dir(name) == "." || d.Inode == stampOf(info).Inode && d.IsDir == info.IsDir()
		})
		// A .git file that has moved may now point at a directory of the harness's making.
		if i >= 0 && (w.DotGits[i].Path == name || info.IsDir()) {
			d := w.DotGits[i]
			if d.Path != name {
				d.Path, moved = name, append(moved, name)
			}
			kept = append(kept, d)
		} else if err := w.evict(found.Dir, name, info); err != nil {
			stuck = fmt.Errorf("the harness made %q in --workdir: remove it before you run git there: %w", name, err)
		} else {
			evicted = append(evicted, name)
		}
		return nil
	})
	warnings.about(evicted, "the harness made or moved .git entries (%s), which git would obey; they are now in %q", w.path("planted"))
	warnings.about(moved, "the harness moved nested repositories; their git directories are unchanged (%s)")
	warnings.about(unsearched, "some directories could not be searched for .git entries (%s): do not run git in them")
	if len(unsearched) > 0 && len(kept) < len(w.DotGits) {
		w.Sealed = true
		warnings = append(warnings, "a nested .git can no longer be found and masked, so this workspace is read-only from now on: start a new run")
	}
	if err == nil && !slices.Equal(kept, w.DotGits) {
		w.DotGits = kept
		err = save(w.path("state"), w.state, safefs.WriteAtomic)
	}
	return warnings, errors.Join(err, stuck)
}

// Evicted returns where the .git entries that were moved out of the workdir are kept, for the workspace in dir.
func Evicted(dir string) []string {
	names, _ := fs.Glob(os.DirFS(dir), "planted/*/git") // the pattern is sound
	for i, name := range names {
		names[i] = filepath.Join(dir, name)
	}
	return names
}

func (w *Workspace) evict(dir *os.Root, name string, info fs.FileInfo) error {
	if err := os.MkdirAll(w.path("planted"), 0o700); err != nil {
		return err
	}
	holder, err := os.MkdirTemp(w.path("planted"), "")
	if err != nil {
		return err
	}
	parent, err := dir.Open(".")
	if err != nil {
		return err
	}
	defer parent.Close()
	// A rename writes to the parent and, for a directory, to its own "..".
	if mode, err := parent.Stat(); err == nil && mode.Mode()&0o200 == 0 {
		_ = parent.Chmod(mode.Mode() | 0o200)
	}
	if info.IsDir() {
		_ = dir.Chmod(info.Name(), 0o700)
	}
	err = unix.Renameat(int(parent.Fd()), info.Name(), unix.AT_FDCWD, filepath.Join(holder, "git"))
	if !errors.Is(err, syscall.EXDEV) {
		return err
	}
	// Across file systems, its removal matters more than a whole copy.
	_, _ = copyTree(context.Background(), dir, holder, func(p string) bool { return fsutil.Within(p, info.Name()) })
	_ = os.Rename(filepath.Join(holder, info.Name()), filepath.Join(holder, "git"))
	return safefs.RemoveAll(filepath.Join(w.Root(), name))
}

// eachDotGit visits every .git entry, in any case, in ignored directories too.
// It returns the directories that it could not enter.
func eachDotGit(ctx context.Context, top string, visit func(safefs.Entry) error) (unsearched []string, err error) {
	walker := safefs.Walker{Unreadable: func(name string) { unsearched = append(unsearched, name) }}
	err = walkAll(ctx, top, walker, func(found safefs.Entry) error {
		switch {
		case isDotGit(path.Base(found.Path)):
			return cmp.Or(visit(found), fs.SkipDir)
		case found.IsDir() && len(found.Path) > maxPath:
			walker.Unreadable(found.Path)
			return fs.SkipDir
		}
		return nil
	})
	return unsearched, err
}
