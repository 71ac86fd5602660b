package apply

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/paddock-run/paddock/internal/git/gitcmd"
)

// A git adds to the runner what an apply does with an index.
type git struct{ gitcmd.Git }

// userGit has the user's settings, except that a private index means what it says whatever the user's own is like.
func userGit(dir string) git {
	return git{gitcmd.WithFilters(dir).Set("core.safecrlf=false", "core.splitIndex=false", "core.sparseCheckout=false", "core.ignoreStat=false")}
}

func (g git) with(env ...string) git { return git{g.With(env...)} }

// content is for a command that prints a file, which may be larger than any listing.
func (g git) content(ctx context.Context, args ...string) (string, error) {
	var out strings.Builder
	err := g.Stream(ctx, nil, &out, args...)
	return out.String(), err
}

// The modes that git gives files. A submodule is a gitlink.
const (
	modeFile       = "100644"
	modeExecutable = "100755"
	modeSymlink    = "120000"
	modeGitlink    = "160000"
)

// A version is what a path holds. The zero value is no file.
type version struct{ mode, id string }

func (v version) absent() bool  { return v == version{} }
func (v version) regular() bool { return v.mode == modeFile || v.mode == modeExecutable }

// files are versions by slash-separated path.
type files map[string]version

// setIndex makes g's index hold exactly these files.
func (g git) setIndex(ctx context.Context, all files) error {
	return g.setIndexOver(ctx, "--empty", all)
}

// setIndexOver makes g's index hold these files on top of a commit's.
func (g git) setIndexOver(ctx context.Context, commit string, all files) error {
	var lines strings.Builder
	for _, name := range sortedNames(all) {
		if v := all[name]; !v.absent() {
			lines.WriteString(v.mode + " " + v.id + "\t" + name + "\x00")
		}
	}
	if _, err := g.Line(ctx, "read-tree", commit); err != nil {
		return err
	}
	_, err := g.Feed(ctx, lines.String(), "update-index", "-z", "--index-info")
	return err
}

// treeFiles lists a commit's files, and leaves them in g's index.
func (g git) treeFiles(ctx context.Context, commit string) (files, error) {
	if _, err := g.Line(ctx, "read-tree", commit); err != nil {
		return nil, err
	}
	return g.index(ctx)
}

// writeTree returns the id of a tree of these files.
func (g git) writeTree(ctx context.Context, all files) (string, error) {
	if err := g.setIndex(ctx, all); err != nil {
		return "", err
	}
	return g.Line(ctx, "write-tree")
}

// attribute returns its value for each path that has one. A binary attribute is "set" or "unset".
func (g git) attribute(ctx context.Context, attribute string, names []string, flags ...string) (map[string]string, error) {
	out, err := g.Feed(ctx, gitcmd.JoinRecords(names), slices.Concat([]string{"check-attr", "-z", "--stdin"}, flags, []string{attribute})...)
	values := map[string]string{}
	for answer := range slices.Chunk(gitcmd.Records(out), 3) { // path, attribute, value
		if len(answer) == 3 && answer[2] != "unspecified" {
			values[answer[0]] = answer[2]
		}
	}
	return values, err
}

// filters returns the name of each path's filter, if it has one.
func (g git) filters(ctx context.Context, names []string, flags ...string) (map[string]string, error) {
	filters, err := g.attribute(ctx, "filter", names, flags...)
	maps.DeleteFunc(filters, func(_, filter string) bool { return filter == "set" || filter == "unset" })
	return filters, err
}

// lfs is the name of Git LFS's filter. A patch holds its files in full, where git expects pointers.
const lfs = "lfs"

// clean stores a regular file as `git add` would at name.
func (g git) clean(ctx context.Context, name string, v version) (version, error) {
	content, err := g.content(ctx, "cat-file", "blob", v.id)
	if err != nil {
		return v, err
	}
	id, err := g.Feed(ctx, content, "hash-object", "-w", "--stdin", "--path="+name)
	return version{v.mode, strings.TrimSpace(id)}, err
}

func (g git) index(ctx context.Context) (files, error) {
	out, err := g.Run(ctx, "ls-files", "--stage", "-z")
	all := files{}
	for _, record := range gitcmd.Records(out) {
		meta, name, _ := strings.Cut(record, "\t")
		fields := strings.Fields(meta) // mode, id, stage
		all[name] = version{fields[0], fields[1]}
	}
	return all, err
}
