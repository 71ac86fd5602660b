package worktree

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/paddock-run/paddock/internal/safefs"
)

// Limits on reading the harness's objects, which may be built to exhaust git.
const (
	commitsTimeout = 2 * time.Minute
	gitMemoryLimit = "GIT_ALLOC_LIMIT=512m"
)

// commits is what the harness committed.
type commits struct {
	count int
	aside int      // of count, those that HEAD does not reach
	added []string // paths in its HEAD that the base lacks
}

// collectCommits bundles what HEAD and the branches have beyond the base. Git
// never runs in the harness's git directory, only on a copy of the objects in tmp.
func (w *Workspace) collectCommits(ctx context.Context, tmp, file string) (commits, error) {
	if len(w.Repos) == 0 {
		return commits{}, nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, commitsTimeout, fmt.Errorf("reading them took more than %v", commitsTimeout))
	defer cancel()
	if err := os.Remove(file); err != nil && !errors.Is(err, fs.ErrNotExist) { // an earlier call's
		return commits{}, err
	}
	gitDir, err := w.openGitDir(0)
	if err != nil {
		return commits{}, err
	}
	defer gitDir.Close()
	base := w.Repos[0].Commit
	tips, err := readTips(ctx, gitDir)
	if err != nil || !tips.moved(base) {
		return commits{}, err
	}
	var notBase []string
	if base != "" {
		notBase = []string{"^" + base}
	}
	all := append([]string{"--all"}, notBase...)

	raw, err := w.commitRepo(filepath.Join(tmp, "raw"), tips)
	if err != nil {
		return commits{}, err
	}
	if err := copyObjects(ctx, raw, gitDir, filepath.Join(tmp, "raw", "objects")); err != nil {
		return commits{}, err
	}
	if count, err := countCommits(ctx, raw, all); err != nil || count == 0 {
		return commits{}, err
	}
	bundle := filepath.Join(tmp, "bundle")
	if _, err := raw.run(ctx, append([]string{"bundle", "create", "--quiet", bundle}, all...)...); err != nil {
		return commits{}, err
	}
	clean, err := w.commitRepo(filepath.Join(tmp, "clean"), tips)
	if err != nil {
		return commits{}, err
	}
	if err := verifyBundle(ctx, clean, bundle); err != nil {
		return commits{}, err
	}
	work, err := describeCommits(ctx, clean, base, tips.head, all)
	if err == nil && file != "" {
		err = copyFile(bundle, file)
	}
	return work, err
}

func describeCommits(ctx context.Context, g git, base, head string, all []string) (work commits, err error) {
	if work.count, err = countCommits(ctx, g, all); err != nil || head == "" {
		return commits{count: work.count, aside: work.count}, err
	}
	if work.aside, err = countCommits(ctx, g, append([]string{"^" + head}, all...)); err != nil {
		return commits{}, err
	}
	list := []string{"ls-tree", "-r", "-z", "--name-only", head}
	if base != "" {
		list = []string{"diff-tree", "-r", "-z", "--name-only", "--no-renames", "--diff-filter=A", base, head}
	}
	out, err := g.run(ctx, list...)
	work.added = records(out)
	return work, err
}

func countCommits(ctx context.Context, g git, span []string) (int, error) {
	out, err := g.run(ctx, append([]string{"rev-list", "--count"}, span...)...)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(out))
}

// openGitDir opens the private git directory of the i'th repository.
func (w *Workspace) openGitDir(i int) (*os.Root, error) {
	if w.inPlace() {
		return safefs.OpenRoot(w.path(w.gitDir(i)))
	}
	tree, err := safefs.OpenRoot(w.Root())
	if err != nil {
		return nil, err
	}
	defer tree.Close()
	return safefs.OpenDir(tree, join(w.Repos[i].Path, ".git"))
}

// commitRepo makes a repository with the base's history and the harness's refs.
func (w *Workspace) commitRepo(dir string, tips tips) (git, error) {
	top := w.Repos[0]
	var alternates []string
	if top.Objects != "" {
		alternates = []string{top.Objects}
	}
	g, err := scratchGit(dir, w.Source.SHA256, alternates...)
	if err != nil {
		return git{}, err
	}
	return g.with(gitMemoryLimit), errors.Join(tips.write(dir), writeFile(dir, "shallow", top.Shallow))
}

// Only objects are copied: not alternates, and not the indexes, which git would trust.
var objectFile = regexp.MustCompile(`^([0-9a-f]{2}(/[0-9a-f]{38,62})?|pack(/[0-9a-z-]+\.pack)?)$`)

func copyObjects(ctx context.Context, g git, gitDir *os.Root, dest string) error {
	objects, err := safefs.OpenDir(gitDir, "objects")
	if err != nil {
		return err
	}
	defer objects.Close()
	copied, err := copyTree(ctx, objects, dest, objectFile.MatchString)
	for _, name := range copied {
		if err == nil && path.Ext(name) == ".pack" {
			_, err = g.run(ctx, "index-pack", filepath.Join(dest, name))
		}
	}
	return err
}

// verifyBundle has git hash and check every object of the bundle, and every
// link from them, in a repository that holds only the base.
func verifyBundle(ctx context.Context, clean git, bundle string) error {
	f, err := os.Open(bundle)
	if err != nil {
		return err
	}
	defer f.Close()
	r := bufio.NewReader(f)
	for line := ""; line != "\n"; { // the pack follows an empty line
		if line, err = r.ReadString('\n'); err != nil {
			return err
		}
	}
	return clean.stream(ctx, r, io.Discard, "index-pack", "--stdin", "--strict", "--fix-thin")
}
