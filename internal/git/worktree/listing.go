package worktree

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
)

// maxFiles bounds the base of one repository.
const maxFiles = 2_000_000

// A gitlink is a submodule as its parent's commit records it.
type gitlink struct{ Path, Name, Commit string }

// list fills in what commit holds, and refuses a tree that is unsafe to write out.
func (p *pack) list(ctx context.Context, g git, objects *dialogue, commit string) error {
	out, err := g.run(ctx, "ls-tree", "-r", "-z", "--long", commit)
	if err != nil {
		return err
	}
	all := records(out)
	if len(all) > maxFiles {
		return fmt.Errorf("it has more than %d files", maxFiles)
	}
	var ignores, ids []string
	var hasAttributes bool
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
		hasAttributes = hasAttributes || e.isAttributes()
		if path.Base(name) == ".gitignore" && e.Mode != modeSymlink {
			ignores, ids = append(ignores, name), append(ids, e.ID)
		}
	}
	// As the index is. Some old tools wrote trees out of order.
	slices.SortFunc(p.Files, func(a, b entry) int { return strings.Compare(a.Path, b.Path) })
	for dir := range dirs {
		if paths[dir] { // a link, and files said to be below it
			return unsafePath(dir)
		}
	}
	p.Ignores = map[string]string{}
	if err := readObjects(objects, ids, func(i int, rules string) { p.Ignores[ignores[i]] = rules }); err != nil {
		return err
	}
	if len(p.Submodules) > 0 {
		p.nameSubmodules(ctx, g, commit)
	}
	if _, err := g.run(ctx, "read-tree", commit); err != nil || !hasAttributes {
		return err
	}
	if err := p.findConverted(ctx, g); err != nil {
		return err
	}
	return p.findLFS(ctx, g, objects)
}

// findConverted goes by the three attributes that act at checkout where no filter is defined and lines end in LF.
func (p *pack) findConverted(ctx context.Context, g git) error {
	for _, pathspecs := range [][]string{{":(attr:eol=crlf)", ":(attr:ident)"}, {":(exclude,attr:!working-tree-encoding)"}} {
		out, err := g.run(ctx, append([]string{"ls-files", "-z"}, pathspecs...)...)
		if err != nil {
			return err
		}
		converted := setOf(records(out))
		for i := range p.Files {
			p.Files[i].Converted = p.Files[i].Converted || converted[p.Files[i].Path]
		}
	}
	return nil
}

func unsafePath(name string) error {
	return fmt.Errorf("it holds the unsafe path %q: choose another --base-ref", name)
}

// A submodule left without a name can still be found through its checkout.
func (p *pack) nameSubmodules(ctx context.Context, g git, commit string) {
	out, _ := g.run(ctx, "config", "-z", "--no-includes", "--blob", commit+":.gitmodules", "--get-regexp", `^submodule\..*\.path$`)
	names := map[string]string{}
	for _, record := range records(out) {
		key, dir, _ := strings.Cut(record, "\n")
		names[dir] = strings.TrimSuffix(strings.TrimPrefix(key, "submodule."), ".path")
	}
	for i, sub := range p.Submodules {
		if name := names[sub.Path]; safePath(name) {
			p.Submodules[i].Name = name
		}
	}
}
