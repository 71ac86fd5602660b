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

	"github.com/paddock-run/paddock/internal/fsutil/safefs"
	"github.com/paddock-run/paddock/internal/git/gitcmd"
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

	abandoned []string // not in the bundle
	unread    error    // why not all of the bundle went to CollectOptions.Committed
}

// collectCommits bundles what HEAD and the branches have beyond the base. Git
// never runs in the harness's git directory, only on a copy of the objects in tmp.
func (w *Workspace) collectCommits(ctx context.Context, tmp string, opts CollectOptions) (work commits, err error) {
	if len(w.Repos) == 0 {
		return commits{}, nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, commitsTimeout, fmt.Errorf("reading them took more than %v", commitsTimeout))
	defer cancel()
	if err := os.Remove(opts.CommitsFile); err != nil && !errors.Is(err, fs.ErrNotExist) { // an earlier call's
		return commits{}, err
	}
	gitDir, err := w.openGitDir(0)
	if err != nil {
		return commits{}, err
	}
	defer gitDir.Close()
	base := w.Repos[0].Commit
	tips, err := readTips(ctx, gitDir)
	former := formerHeads(gitDir, base)
	if err != nil || !tips.moved(base) && len(former) == 0 {
		return commits{}, err
	}
	raw, err := w.commitRepo(filepath.Join(tmp, "raw"), tips)
	if err != nil {
		return commits{}, err
	}
	if err := copyObjects(ctx, raw, gitDir, filepath.Join(tmp, "raw", "objects")); err != nil {
		return commits{}, err
	}
	work, err = w.bundleCommits(ctx, raw, tips, tmp, opts)
	work.abandoned = abandoned(ctx, raw, former, base)
	return work, err
}

// bundleCommits takes the commits from raw, whose objects are not checked yet.
func (w *Workspace) bundleCommits(ctx context.Context, raw gitcmd.Git, tips tips, tmp string, opts CollectOptions) (commits, error) {
	base, all := w.Repos[0].Commit, []string{"--all"}
	if base != "" {
		all = append(all, "^"+base)
	}
	if count, err := countCommits(ctx, raw, all); err != nil || count == 0 {
		return commits{}, err
	}
	bundle := filepath.Join(tmp, "bundle")
	if _, err := raw.Run(ctx, append([]string{"bundle", "create", "--quiet", bundle}, all...)...); err != nil {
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
	if err == nil && opts.CommitsFile != "" {
		err = copyFile(bundle, opts.CommitsFile)
	}
	if err == nil && opts.Committed != nil {
		work.unread = writeObjects(ctx, clean, tips, all, opts.Committed)
	}
	return work, err
}

// writeObjects writes what a bundle holds, uncompressed: the branches' names, and the commits, trees and blobs.
func writeObjects(ctx context.Context, g gitcmd.Git, tips tips, span []string, to io.Writer) error {
	for name := range tips.branches {
		if _, err := fmt.Fprintln(to, name); err != nil {
			return err
		}
	}
	ids, err := g.Run(ctx, append([]string{"rev-list", "--objects", "--no-object-names"}, span...)...)
	if err != nil {
		return err
	}
	return g.Stream(ctx, strings.NewReader(ids), to, "cat-file", "--batch", "--buffer")
}

// warnings says what of the commits the caller does not get.
func (c commits) warnings() (warnings []string) {
	if c.aside > 0 {
		warnings = append(warnings, fmt.Sprintf("%d of the harness's commits are on branches that it left, so they are in the bundle but not in the diff", c.aside))
	}
	if len(c.abandoned) > 0 {
		warnings = append(warnings, fmt.Sprintf("the harness abandoned commits on a detached HEAD (%s), which are in neither the diff nor the bundle: resume the run and have it merge them", quoteFew(c.abandoned)))
	}
	if c.unread != nil {
		warnings = append(warnings, fmt.Sprintf("the harness's commits could not all be searched, so they may hold one of this run's secrets: %v", c.unread))
	}
	return warnings
}

func describeCommits(ctx context.Context, g gitcmd.Git, base, head string, all []string) (work commits, err error) {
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
	out, err := g.Run(ctx, list...)
	work.added = gitcmd.Records(out)
	return work, err
}

func countCommits(ctx context.Context, g gitcmd.Git, span []string) (int, error) {
	out, err := g.Line(ctx, append([]string{"rev-list", "--count"}, span...)...)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(out)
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
func (w *Workspace) commitRepo(dir string, tips tips) (gitcmd.Git, error) {
	top := w.Repos[0]
	var alternates []string
	if top.Objects != "" {
		alternates = []string{top.Objects}
	}
	g, err := scratchGit(dir, w.Source.SHA256, alternates...)
	if err != nil {
		return gitcmd.Git{}, err
	}
	return g.With(gitMemoryLimit), errors.Join(tips.write(dir), gitcmd.WriteFile(dir, "shallow", top.Shallow))
}

// Only objects are copied: not alternates, and not the indexes, which git would trust.
var objectFile = regexp.MustCompile(`^([0-9a-f]{2}(/[0-9a-f]{38,62})?|pack(/[0-9a-z-]+\.pack)?)$`)

func copyObjects(ctx context.Context, g gitcmd.Git, gitDir *os.Root, dest string) error {
	objects, err := safefs.OpenDir(gitDir, "objects")
	if err != nil {
		return err
	}
	defer objects.Close()
	copied, err := copyTree(ctx, objects, dest, objectFile.MatchString)
	for _, name := range copied {
		if err == nil && path.Ext(name) == ".pack" {
			_, err = g.Run(ctx, "index-pack", filepath.Join(dest, name))
		}
	}
	return err
}

// verifyBundle has git hash and check every object of the bundle, and every
// link from them, in a repository that holds only the base.
func verifyBundle(ctx context.Context, clean gitcmd.Git, bundle string) error {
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
	return clean.Stream(ctx, r, io.Discard, "index-pack", "--stdin", "--strict", "--fix-thin")
}
