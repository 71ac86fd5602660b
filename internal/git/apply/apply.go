// Package apply brings a run's work into the user's repository: [ToFiles] merges it
// into the work tree, and [ToBranch] makes a branch of it.
//
// The patch and the bundle are hostile. Git reads them in a scratch repository that has
// only the base's history, and the user's is written last. docs/reference/workspace.md has the behaviour.
package apply

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/errs/errclass"
	"github.com/paddock-run/paddock/internal/fsutil"
	"github.com/paddock-run/paddock/internal/fsutil/tempdir"
	"github.com/paddock-run/paddock/internal/git/gitcmd"
	"github.com/paddock-run/paddock/internal/git/worktree"
)

// ErrRefused marks a request that cannot be met as it stands. Nothing was changed.
var ErrRefused = errors.New("refused")

// A Run is one saved diff. Those of a run and its resumes are all against the one base.
type Run struct {
	ID      string
	Created time.Time
	Patch   string // the file of the diff
	// Unrecorded is set for a run of a paddock that kept no record of what it applied.
	Unrecorded bool
}

// Work is what a run left.
type Work struct {
	Run
	Earlier   []Run               // the runs that this one resumed, newest first
	Workspace *worktree.Workspace // of a private checkout
	Bundle    string              // the file of the commits, which need not exist
	BundleErr error               // set if the run had commits, and that file is damaged or gone
	Changes   *event.Changes      // nil if the diff was made after the run
	RecordDir string              // shared with the earlier runs. The first apply or branch makes it
	TempDir   string
}

// Paths limit an apply to these files and directories, given from the top of the repository. None means all.
type Paths []string

func (p Paths) selects(names ...string) bool {
	return len(p) == 0 || slices.ContainsFunc(p, func(dir string) bool { return holdsAny(dir, names) })
}

// withBothNames adds the other name of each rename that p selects.
func (p Paths) withBothNames(renames map[string]string) Paths {
	all := slices.Clone(p)
	for from, to := range renames {
		if p.selects(from) != p.selects(to) {
			all = append(all, from, to)
		}
	}
	return all
}

// check refuses a path that is none of names and holds none, since that is a typing mistake.
func (p Paths) check(names []string) error {
	for _, dir := range p {
		if !holdsAny(dir, names) {
			return errclass.Mark(ErrRefused, fmt.Errorf("the run changed nothing at %q: `paddock diff --stat` lists its files", dir))
		}
	}
	return nil
}

func holds(dir, name string) bool {
	return dir == "." || fsutil.Within(name, dir)
}

func holdsAny(dir string, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return holds(dir, name) })
}

// A scratch is a private repository that borrows the base's history.
type scratch struct {
	git
	base files // with the files of submodules in place of their gitlinks
	// submodules are the base's gitlinks, parents first.
	submodules []string
	gitlinks   files
	history    map[string]string // the directory of the base's objects, by submodule
}

// withScratch removes the repository after use. It also reads the objects in the borrowed directories.
func withScratch(ctx context.Context, work Work, borrowed []string, use func(*scratch) error) error {
	dir, removeDir, err := tempdir.Make(work.TempDir, "paddock-apply-")
	if err != nil {
		return err
	}
	defer removeDir() //nolint:errcheck // the next sweep tries again
	s := &scratch{git: git{gitcmd.Isolated(dir, dir)}.with("GIT_ALLOC_LIMIT=2g"), base: files{}, gitlinks: files{}, history: map[string]string{}}
	if err := s.load(ctx, work.Workspace, borrowed...); err != nil {
		return fmt.Errorf("reading the run's base: %w", err)
	}
	return use(s)
}

func (s *scratch) path(names ...string) string { return filepath.Join(s.Dir, filepath.Join(names...)) }

func (s *scratch) load(ctx context.Context, workspace *worktree.Workspace, borrowed ...string) error {
	for _, repo := range workspace.Repos {
		borrowed, s.history[repo.Path] = append(borrowed, repo.Objects), repo.Objects
	}
	if err := errors.Join(gitcmd.Init(s.Dir, workspace.Source.SHA256, "\tbare = true\n", borrowed...),
		gitcmd.WriteFile(s.Dir, "shallow", workspace.Repos[0].Shallow)); err != nil {
		return err
	}
	for _, repo := range workspace.Repos {
		listed, err := s.treeFiles(ctx, repo.Commit)
		if err != nil {
			return err
		}
		for name, v := range listed {
			if name = path.Join(repo.Path, name); v.mode == modeGitlink {
				s.gitlinks[name] = v
			} else {
				s.base[name] = v
			}
		}
	}
	s.submodules = sortedNames(s.gitlinks)
	return nil
}

// changes returns what a patch makes of each path that it touches.
func (s *scratch) changes(ctx context.Context, patch string) (files, error) {
	if info, err := os.Stat(patch); err != nil || info.Size() == 0 {
		return nil, err
	}
	if err := s.setIndex(ctx, s.base); err != nil {
		return nil, err
	}
	if _, err := s.Line(ctx, "apply", "--cached", "--whitespace=nowarn", patch); err != nil {
		return nil, fmt.Errorf("the run's diff does not fit its own base: %w", err)
	}
	after, err := s.index(ctx)
	if err != nil {
		return nil, err
	}
	for name, before := range s.base {
		if v, kept := after[name]; !kept {
			after[name] = version{}
		} else if v == before {
			delete(after, name)
		}
	}
	return after, nil
}

// submoduleOf returns the innermost submodule that holds a path, or "".
func (s *scratch) submoduleOf(name string) string {
	for _, dir := range slices.Backward(s.submodules) {
		if fsutil.Below(name, dir) {
			return dir
		}
	}
	return ""
}

// borrow is the user's git in dir, with their attributes and filters but the scratch's objects and index.
func (s *scratch) borrow(dir string) git {
	return userGit(dir).with("GIT_OBJECT_DIRECTORY="+s.path("objects"), "GIT_INDEX_FILE="+s.path("borrowed-index"))
}

// version is what a path holds after the changes.
func (s *scratch) version(changed files, name string) version {
	if v, ok := changed[name]; ok {
		return v
	}
	return s.base[name]
}

func (s *scratch) blob(ctx context.Context, v version) (string, error) {
	if v.absent() {
		return "", nil
	}
	return s.content(ctx, "cat-file", "blob", v.id)
}

func sortedNames[V any](all map[string]V) []string { return slices.Sorted(maps.Keys(all)) }

var lfsSize = regexp.MustCompile(`(?m)^size (\d{1,18})$`)

// sizes returns how large each file is when checked out. isLFS says which are pointers.
func (s *scratch) sizes(ctx context.Context, all files, isLFS func(string) bool) (map[string]int64, error) {
	var ids strings.Builder
	names, sizes := sortedNames(all), map[string]int64{}
	for _, name := range names {
		ids.WriteString(all[name].id + "\n")
	}
	out, err := s.Feed(ctx, ids.String(), "cat-file", "--batch-check=%(objectsize)")
	for i, size := range strings.Split(out, "\n")[:strings.Count(out, "\n")] {
		if name := names[i]; isLFS(name) && err == nil {
			var pointer string
			pointer, err = s.blob(ctx, all[name])
			if match := lfsSize.FindStringSubmatch(pointer); match != nil {
				size = match[1]
			}
		}
		sizes[names[i]], _ = strconv.ParseInt(size, 10, 64)
	}
	return sizes, err
}
