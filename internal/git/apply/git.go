package apply

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/paddock-run/paddock/internal/git/gitcmd"
)

type (
	version = gitcmd.Version
	files   = gitcmd.Files
)

// userGit has the user's settings, except that a private index means what it says whatever the user's own is like.
func userGit(dir string) gitcmd.Git {
	return gitcmd.WithFilters(dir).Set("core.safecrlf=false", "core.splitIndex=false", "core.sparseCheckout=false", "core.ignoreStat=false")
}

// treeFiles lists a commit's files, and leaves them in the index.
func (s *scratch) treeFiles(ctx context.Context, commit string) files {
	s.Run(ctx, "read-tree", commit)
	return s.Index(ctx)
}

// writeTree returns the id of a tree of these files.
func (s *scratch) writeTree(ctx context.Context, all files) string {
	s.SetIndex(ctx, all)
	return s.Line(ctx, "write-tree")
}

// attribute returns its value for each path that has one. A binary attribute is "set" or "unset".
func attribute(ctx context.Context, user gitcmd.Series, attribute string, names []string, flags ...string) map[string]string {
	out := user.Feed(ctx, gitcmd.JoinRecords(names), slices.Concat([]string{"check-attr", "-z", "--stdin"}, flags, []string{attribute})...)
	values := map[string]string{}
	for answer := range slices.Chunk(gitcmd.Records(out), 3) { // path, attribute, value
		if len(answer) == 3 && answer[2] != "unspecified" {
			values[answer[0]] = answer[2]
		}
	}
	return values
}

// filtersOf returns the name of each path's filter, if it has one.
func filtersOf(ctx context.Context, user gitcmd.Series, names []string, flags ...string) map[string]string {
	filters := attribute(ctx, user, "filter", names, flags...)
	maps.DeleteFunc(filters, func(_, filter string) bool { return filter == "set" || filter == "unset" })
	return filters
}

// lfs is the name of Git LFS's filter. A patch holds its files in full, where git expects pointers.
const lfs = "lfs"

// clean stores a regular file as `git add` would at name.
func clean(ctx context.Context, user gitcmd.Series, name string, v version) version {
	id := user.Feed(ctx, user.Content(ctx, "cat-file", "blob", v.ID), "hash-object", "-w", "--stdin", "--path="+name)
	return version{Mode: v.Mode, ID: strings.TrimSpace(id)}
}
