package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock-run/paddock/internal/errs/errclass"
	"github.com/paddock-run/paddock/internal/git/gitcmd"
)

// A cleaner passes the files of commits through the user's clean filters, which the harness's git lacks.
// Without it, a file that git-crypt covers would be committed in the clear.
type cleaner struct {
	*scratch
	user       gitcmd.Series // reads the attributes of the user's work tree
	baseCommit string
	cleaned    map[[2]string]string // blob ids, by path and the harness's id
}

func newCleaner(s *scratch, repo, base string) *cleaner {
	return &cleaner{s, s.borrow(repo), base, map[[2]string]string{}}
}

// rewrite returns the commit that stands for tip. Commits before the first filtered file keep their ids.
func (c *cleaner) rewrite(ctx context.Context, tip string) string {
	commits := strings.Fields(c.Run(ctx, "rev-list", "--reverse", "--topo-order", tip, "^"+c.baseCommit))
	filters := c.filters(ctx, commits)
	if len(filters) == 0 {
		return tip
	}
	stored, replaced := c.storedBlobs(ctx, filters), map[string]string{}
	for _, commit := range commits {
		all, cleaned := c.treeFiles(ctx, commit), files{}
		for name, filter := range filters {
			if v := all[name]; v.Regular() && !stored[[2]string{filter, v.ID}] {
				cleaned[name] = c.cleanOnce(ctx, name, filter, v)
			}
		}
		replaced[commit] = c.recommit(ctx, commit, cleaned, replaced)
	}
	return replaced[tip]
}

// filters returns the filters of the paths that the commits touch and of the base's, or nothing if no touched path has one.
func (c *cleaner) filters(ctx context.Context, commits []string) map[string]string {
	out := c.With("GIT_INDEX_FILE="+c.path("no-index")).Feed(ctx, strings.Join(append(commits, ""), "\n"),
		"diff-tree", "--stdin", "--no-commit-id", "--root", "-m", "-r", "-z", "--name-only", "--no-renames", "--diff-filter=d")
	touched := slices.Compact(slices.Sorted(slices.Values(gitcmd.Records(out))))
	c.user.Run(ctx, "read-tree", c.baseCommit)
	atBase := filtersOf(ctx, c.user, touched, "--cached")
	c.user.SetIndex(ctx, nil)
	now := filtersOf(ctx, c.user, touched)
	for _, name := range touched {
		if filter := atBase[name]; filter != "" && filter != lfs && filter != now[name] {
			c.Fail(errclass.Mark(ErrRefused, fmt.Errorf("at the run's base %q has the git filter %q, and in %q it has not, so it would be committed unfiltered: check out a commit that has the base's .gitattributes", name, filter, c.user.Git.Dir)))
		}
	}
	if len(now) == 0 {
		return nil
	}
	return filtersOf(ctx, c.user, slices.Concat(touched, sortedNames(c.base)))
}

// storedBlobs returns, by filter and id, what the base and its history have under a filter. The harness may have
// moved, copied or restored such a blob, which is clean already.
func (c *cleaner) storedBlobs(ctx context.Context, filters map[string]string) map[[2]string]bool {
	stored := map[[2]string]bool{}
	for name, filter := range filters {
		stored[[2]string{filter, c.base[name].ID}] = true
	}
	for line := range strings.SplitSeq(c.Line(ctx, "rev-list", "--objects", c.baseCommit), "\n") {
		if id, name, _ := strings.Cut(line, " "); filters[name] != "" {
			stored[[2]string{filters[name], id}] = true
		}
	}
	return stored
}

func (c *cleaner) cleanOnce(ctx context.Context, name, filter string, v version) version {
	key := [2]string{name, v.ID}
	if c.cleaned[key] == "" && c.Err() == nil {
		// Unless a filter is required, git stores the file as it is when the filter fails or is not set up. LFS hides nothing.
		user := c.user.Git.Series()
		if filter != lfs {
			user.Git = user.Git.Set("filter." + filter + ".required=true")
		}
		if c.cleaned[key] = clean(ctx, user, name, v).ID; user.Err() != nil {
			c.Fail(errclass.Mark(ErrRefused, fmt.Errorf("no branch was made, since the git filter %q failed on %q or is not set up (%w): set it up, as `git-crypt unlock` does, or apply without --branch", filter, name, user.Err())))
		}
	}
	return version{Mode: v.Mode, ID: c.cleaned[key]}
}

// recommit copies a commit with other files and parents. Its author, dates and message stay.
func (c *cleaner) recommit(ctx context.Context, commit string, cleaned files, replaced map[string]string) string {
	c.Run(ctx, "read-tree", commit)
	c.UpdateIndex(ctx, cleaned)
	tree, object := c.Line(ctx, "write-tree"), c.Run(ctx, "cat-file", "commit", commit)
	var links, kept strings.Builder
	header, message, _ := strings.Cut(object, "\n\n")
	for line := range strings.SplitSeq(header, "\n") {
		switch field, value, _ := strings.Cut(line, " "); field {
		case "tree":
			links.WriteString("tree " + tree + "\n")
		case "parent":
			links.WriteString("parent " + cmp.Or(replaced[value], value) + "\n")
		case "author", "committer", "encoding": // a signature would no longer fit
			kept.WriteString(line + "\n")
		}
	}
	if strings.HasPrefix(object, links.String()) {
		return commit
	}
	return strings.TrimSpace(c.Feed(ctx, links.String()+kept.String()+"\n"+message, "hash-object", "-w", "-t", "commit", "--stdin"))
}
