// Package apply brings a run's work into the user's repository: [ToFiles] merges it
// into the work tree, and [ToBranch] makes a branch of it.
//
// The patch and the bundle are hostile. Git reads them in a scratch repository that has
// only the base's history, and the user's is written last. docs/apply.md has the behaviour.
package apply

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-run/paddock/internal/litter"
	"github.com/paddock-run/paddock/internal/worktree"
)

// ErrRefused marks a request that cannot be met as it stands. Nothing was changed.
var ErrRefused = errors.New("refused")

// Work is what a run left.
type Work struct {
	RunID     string
	Workspace *worktree.Workspace // of a private checkout
	Patch     string              // the file of the diff
	Bundle    string              // the file of the commits, which need not exist
	// Earlier are the patches of the runs that this one resumed, newest first. All are against the one base.
	Earlier []string
	TempDir string
}

// Stat writes a patch's diffstat, in which git quotes every byte of a name that is not printable ASCII.
func Stat(ctx context.Context, patch io.Reader, w io.Writer) error {
	buffered := bufio.NewReader(patch)
	if _, err := buffered.Peek(1); errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return err
	}
	return plainGit("/", os.DevNull).stream(ctx, buffered, w, "apply", "--stat", "--whitespace=nowarn")
}

// A scratch is a private repository that borrows the base's history.
type scratch struct {
	git
	base files // with the files of submodules in place of their gitlinks
	// submodules are the base's gitlinks, parents first.
	submodules []string
	gitlinks   files
}

// withScratch removes the repository after use.
func withScratch(ctx context.Context, work Work, use func(*scratch) error) error {
	dir, removeDir, err := litter.MkdirTemp(work.TempDir, "paddock-apply-")
	if err != nil {
		return err
	}
	defer removeDir() //nolint:errcheck // the next sweep tries again
	s := &scratch{git: plainGit(dir, dir).with("GIT_ALLOC_LIMIT=2g"), base: files{}, gitlinks: files{}}
	if err := s.load(ctx, work.Workspace); err != nil {
		return fmt.Errorf("reading the run's base: %w", err)
	}
	return use(s)
}

func (s *scratch) path(names ...string) string { return filepath.Join(s.dir, filepath.Join(names...)) }

func (s *scratch) load(ctx context.Context, workspace *worktree.Workspace) error {
	format := map[bool]string{false: "sha1", true: "sha256"}[workspace.Source.SHA256]
	if _, err := s.ask(ctx, "init", "--quiet", "--bare", "--template=", "--object-format="+format); err != nil {
		return err
	}
	// With these, git takes no path that some file system would read as .git.
	for _, setting := range []string{"core.protectHFS", "core.protectNTFS"} {
		if _, err := s.ask(ctx, "config", setting, "true"); err != nil {
			return err
		}
	}
	var alternates strings.Builder
	for _, repo := range workspace.Repos {
		alternates.WriteString(`"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(repo.Objects) + "\"\n")
	}
	if err := errors.Join(os.WriteFile(s.path("objects", "info", "alternates"), []byte(alternates.String()), 0o600),
		os.WriteFile(s.path("shallow"), []byte(workspace.Repos[0].Shallow), 0o600)); err != nil {
		return err
	}
	for _, repo := range workspace.Repos {
		if _, err := s.ask(ctx, "read-tree", repo.Commit); err != nil {
			return err
		}
		listed, err := s.index(ctx)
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
	if _, err := s.ask(ctx, "apply", "--cached", "--whitespace=nowarn", patch); err != nil {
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
		if strings.HasPrefix(name, dir+"/") {
			return dir
		}
	}
	return ""
}

// borrow is the user's git in dir, with their attributes and filters but the scratch's objects and index.
func (s *scratch) borrow(dir string) git {
	return userGit(dir).with("GIT_OBJECT_DIRECTORY="+s.path("objects"), "GIT_INDEX_FILE="+s.path("borrowed-index"))
}

// having returns the paths for which the user's attributes give one of the values.
func having(ctx context.Context, user git, names []string, attribute string, values ...string) (map[string]bool, error) {
	out, err := user.feed(ctx, joinRecords(names), "check-attr", "-z", "--stdin", attribute)
	found := map[string]bool{}
	for answer := range slices.Chunk(records(out), 3) { // path, attribute, value
		if len(answer) == 3 && slices.Contains(values, answer[2]) {
			found[answer[0]] = true
		}
	}
	return found, err
}

// storeLFS turns the content of LFS files, which a patch holds in full, into the pointers that git expects.
func (s *scratch) storeLFS(ctx context.Context, user git, changed files, lfs map[string]bool) error {
	for name, v := range changed {
		if !lfs[name] || !v.regular() {
			continue
		}
		content, err := s.blob(ctx, v)
		if err != nil {
			return err
		}
		id, err := user.feed(ctx, content, "hash-object", "-w", "--stdin", "--path="+name)
		if err != nil {
			return err
		}
		changed[name] = version{v.mode, strings.TrimSpace(id)}
	}
	return nil
}

func (s *scratch) blob(ctx context.Context, v version) (string, error) {
	if v.absent() {
		return "", nil
	}
	return s.feed(ctx, "", "cat-file", "blob", v.id)
}

func sortedNames[V any](all map[string]V) []string { return slices.Sorted(maps.Keys(all)) }
