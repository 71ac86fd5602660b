package apply

import (
	"cmp"
	"context"
	"errors"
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
	user       git // reads the attributes of the user's work tree
	baseCommit string
	cleaned    map[[2]string]string // blob ids, by path and the harness's id
}

func newCleaner(s *scratch, repo, base string) *cleaner {
	return &cleaner{s, s.borrow(repo), base, map[[2]string]string{}}
}

// rewrite returns the commit that stands for tip. Commits before the first filtered file keep their ids.
func (c *cleaner) rewrite(ctx context.Context, tip string) (string, error) {
	span, err := c.Line(ctx, "rev-list", "--reverse", "--topo-order", tip, "^"+c.baseCommit)
	if err != nil {
		return "", err
	}
	commits := strings.Fields(span)
	filters, err := c.filtersOf(ctx, commits)
	if err != nil || len(filters) == 0 {
		return tip, err
	}
	stored, err := c.storedBlobs(ctx, filters)
	if err != nil {
		return "", err
	}
	replaced := map[string]string{}
	for _, commit := range commits {
		all, err := c.treeFiles(ctx, commit)
		if err != nil {
			return "", err
		}
		cleaned := files{}
		for name, filter := range filters {
			if v := all[name]; v.regular() && !stored[[2]string{filter, v.id}] {
				if cleaned[name], err = c.cleanOnce(ctx, name, filter, v); err != nil {
					return "", err
				}
			}
		}
		if replaced[commit], err = c.recommit(ctx, commit, cleaned, replaced); err != nil {
			return "", err
		}
	}
	return replaced[tip], nil
}

// filtersOf returns the filters of the paths that the commits touch and of the base's, or nothing if no touched path has one.
func (c *cleaner) filtersOf(ctx context.Context, commits []string) (map[string]string, error) {
	out, err := c.with("GIT_INDEX_FILE="+c.path("no-index")).Feed(ctx, strings.Join(append(commits, ""), "\n"),
		"diff-tree", "--stdin", "--no-commit-id", "--root", "-m", "-r", "-z", "--name-only", "--no-renames", "--diff-filter=d")
	touched := slices.Compact(slices.Sorted(slices.Values(gitcmd.Records(out))))
	if err := errors.Join(err, c.user.setIndexOver(ctx, c.baseCommit, nil)); err != nil {
		return nil, err
	}
	atBase, baseErr := c.user.filters(ctx, touched, "--cached")
	emptyErr := c.user.setIndex(ctx, nil)
	now, err := c.user.filters(ctx, touched)
	if err := errors.Join(baseErr, emptyErr, err); err != nil {
		return nil, err
	}
	for _, name := range touched {
		if filter := atBase[name]; filter != "" && filter != lfs && filter != now[name] {
			return nil, errclass.Mark(ErrRefused, fmt.Errorf("at the run's base %q has the git filter %q, and in %q it has not, so it would be committed unfiltered: check out a commit that has the base's .gitattributes", name, filter, c.user.Dir))
		}
	}
	if len(now) == 0 {
		return nil, nil
	}
	return c.user.filters(ctx, slices.Concat(touched, sortedNames(c.base)))
}

// storedBlobs returns, by filter and id, what the base and its history have under a filter. The harness may have
// moved, copied or restored such a blob, which is clean already.
func (c *cleaner) storedBlobs(ctx context.Context, filters map[string]string) (map[[2]string]bool, error) {
	stored := map[[2]string]bool{}
	for name, filter := range filters {
		stored[[2]string{filter, c.base[name].id}] = true
	}
	history, err := c.Line(ctx, "rev-list", "--objects", c.baseCommit)
	for line := range strings.SplitSeq(history, "\n") {
		if id, name, _ := strings.Cut(line, " "); filters[name] != "" {
			stored[[2]string{filters[name], id}] = true
		}
	}
	return stored, err
}

func (c *cleaner) cleanOnce(ctx context.Context, name, filter string, v version) (version, error) {
	key := [2]string{name, v.id}
	if c.cleaned[key] == "" {
		// Unless a filter is required, git stores the file as it is when the filter fails or is not set up. LFS hides nothing.
		user := c.user
		if filter != lfs {
			user.Git = user.Set("filter." + filter + ".required=true")
		}
		clean, err := user.clean(ctx, name, v)
		if err != nil {
			return v, errclass.Mark(ErrRefused, fmt.Errorf("no branch was made, since the git filter %q failed on %q or is not set up (%w): set it up, as `git-crypt unlock` does, or apply without --branch", filter, name, err))
		}
		c.cleaned[key] = clean.id
	}
	return version{v.mode, c.cleaned[key]}, nil
}

// recommit copies a commit with other files and parents. Its author, dates and message stay.
func (c *cleaner) recommit(ctx context.Context, commit string, cleaned files, replaced map[string]string) (string, error) {
	if err := c.setIndexOver(ctx, commit, cleaned); err != nil {
		return "", err
	}
	tree, treeErr := c.Line(ctx, "write-tree")
	object, err := c.Run(ctx, "cat-file", "commit", commit)
	if err := errors.Join(treeErr, err); err != nil {
		return "", err
	}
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
		return commit, nil
	}
	id, err := c.Feed(ctx, links.String()+kept.String()+"\n"+message, "hash-object", "-w", "-t", "commit", "--stdin")
	return strings.TrimSpace(id), err
}
