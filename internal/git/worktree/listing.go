package worktree

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock-run/paddock/internal/git/gitcmd"
)

// maxFiles bounds the base of one repository.
const maxFiles = 2_000_000

// A gitlink is a submodule as its parent's commit records it.
type gitlink struct{ Path, Name, Commit string }

// list fills in what commit holds, and refuses a tree that is unsafe to write out.
// A failure of git is left in g.
func (p *pack) list(ctx context.Context, g gitcmd.Series, objects *gitcmd.Batch, commit string) error {
	all := gitcmd.Records(g.Run(ctx, "ls-tree", "-r", "-z", "--long", commit))
	if len(all) > maxFiles {
		return fmt.Errorf("it has more than %d files", maxFiles)
	}
	var ignores, ids []string
	paths, dirs := map[string]bool{}, map[string]bool{}
	for _, record := range all {
		meta, name, _ := strings.Cut(record, "\t")
		fields := strings.Fields(meta) // mode, type, id, size
		if paths[name] || !safePath(name) {
			return unsafePath(name)
		}
		paths[name] = true
		addParents(dirs, name)
		if fields[1] == "commit" {
			p.Submodules = append(p.Submodules, gitlink{Path: name, Commit: fields[2]})
			continue
		}
		size, err := strconv.ParseInt(fields[3], 10, 64)
		if err != nil {
			return errIncomplete
		}
		e := entry{Path: name, Mode: fields[0], ID: fields[2], Size: size}
		p.Files = append(p.Files, e)
		if path.Base(name) == ".gitignore" && e.Mode != gitcmd.ModeSymlink {
			ignores, ids = append(ignores, name), append(ids, e.ID)
		}
	}
	// Each directory's files go together. Some old tools wrote trees out of order.
	slices.SortFunc(p.Files, func(a, b entry) int { return strings.Compare(a.Path, b.Path) })
	for dir := range dirs {
		if paths[dir] { // a link, and files said to be below it
			return unsafePath(dir)
		}
	}
	p.Ignores = map[string]string{}
	g.Fail(readObjects(objects, ids, func(i int, rules string) { p.Ignores[ignores[i]] = rules }))
	if len(p.Submodules) > 0 {
		p.nameSubmodules(ctx, g.Git, commit)
	}
	if !slices.ContainsFunc(p.Files, func(e entry) bool { return e.isAttributes() }) {
		return nil
	}
	g.Run(ctx, "read-tree", commit)
	return p.findLFS(objects, setOf(gitcmd.Records(g.Run(ctx, "ls-files", "-z", ":(attr:filter=lfs)"))))
}

func unsafePath(name string) error {
	return fmt.Errorf("it holds the unsafe path %q: choose another --base-ref", name)
}

// A submodule left without a name can still be found through its checkout.
func (p *pack) nameSubmodules(ctx context.Context, g gitcmd.Git, commit string) {
	out, _ := g.Run(ctx, "config", "-z", "--no-includes", "--blob", commit+":.gitmodules", "--get-regexp", `^submodule\..*\.path$`)
	names := map[string]string{}
	for _, record := range gitcmd.Records(out) {
		key, dir, _ := strings.Cut(record, "\n")
		names[dir] = strings.TrimSuffix(strings.TrimPrefix(key, "submodule."), ".path")
	}
	for i, sub := range p.Submodules {
		if name := names[sub.Path]; safePath(name) {
			p.Submodules[i].Name = name
		}
	}
}
