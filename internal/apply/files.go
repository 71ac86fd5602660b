package apply

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-run/paddock/internal/errclass"
	"github.com/paddock-run/paddock/internal/worktree"
)

// Outcome is what [ToFiles] did.
type Outcome struct {
	Changed   []Change // empty if the files had it all, or if a conflict stopped it
	Conflicts []Conflict
}

// Change is a file that was written or deleted.
type Change struct {
	Path string
	Kind string // worktree.Added, Modified or Deleted
}

// Conflict is a file where the user's version and the run's do not go together.
type Conflict struct {
	Path, Reason string
	Marked       bool // it now holds both, between markers; otherwise it is as the user had it
}

// ToFiles merges the work into the files of a repository, and leaves its index and HEAD alone.
// A conflict changes no file at all, unless withMarkers is set.
func ToFiles(ctx context.Context, work Work, into worktree.Source, withMarkers bool) (outcome Outcome, err error) {
	if !into.AtHead {
		return outcome, errclass.Mark(ErrRefused, fmt.Errorf("%q has no work tree: name one with --repo, or use --branch", into.Repo))
	}
	tree, err := openTree(into)
	if err != nil {
		return outcome, err
	}
	defer tree.Close()
	err = withScratch(ctx, work, func(s *scratch) error {
		p := &plan{scratch: s, tree: tree, found: map[string]fs.FileInfo{}, ours: files{}, merges: map[string]merge{}}
		if err := p.make(ctx, work); err != nil {
			return err
		}
		writes := files{}
		for _, name := range sortedNames(p.merges) {
			m := p.merges[name]
			if m.conflict != "" {
				outcome.Conflicts = append(outcome.Conflicts, Conflict{name, m.conflict, m.marked && withMarkers})
			}
			if m.version != p.ours[name] {
				writes[name] = m.version
			}
		}
		if len(outcome.Conflicts) > 0 && !withMarkers {
			return nil
		}
		outcome.Changed, err = p.write(ctx, writes)
		return err
	})
	return outcome, err
}

// A plan is the merge of every path that the run touched. Making it writes nothing in the work tree.
type plan struct {
	*scratch
	tree   *tree
	found  map[string]fs.FileInfo // of the paths at which there is a file or a link
	ours   files
	merges map[string]merge
}

func (p *plan) make(ctx context.Context, work Work) error {
	var runs []files // this one, then the earlier ones
	touched := files{}
	for _, patch := range append([]string{work.Patch}, work.Earlier...) {
		changed, err := p.changes(ctx, patch)
		if err != nil {
			return err
		}
		runs = append(runs, changed)
		maps.Copy(touched, changed)
	}
	for dir, names := range p.byRepository(touched) {
		if err := p.mergeIn(ctx, dir, names, runs); err != nil {
			return err
		}
	}
	for name, m := range p.merges {
		if p.found[name] == nil && !m.absent() {
			if obstacle := p.tree.obstacle(name, p.deletes); obstacle != "" {
				p.merges[name] = merge{conflict: obstacle}
			}
		}
	}
	return nil
}

func (p *plan) deletes(name string) bool {
	m, planned := p.merges[name]
	return planned && m.absent() && p.found[name] != nil
}

// byRepository groups paths by their submodule, in which they are relative, since each has settings of its own.
func (p *plan) byRepository(all files) map[string][]string {
	groups := map[string][]string{}
	for _, name := range sortedNames(all) {
		dir := p.submoduleOf(name)
		groups[dir] = append(groups[dir], strings.TrimPrefix(name, dir+"/"))
	}
	return groups
}

func (p *plan) userIn(dir string) git { return p.borrow(filepath.Join(p.tree.Name(), dir)) }

// mergeIn merges the named paths of the repository at dir.
func (p *plan) mergeIn(ctx context.Context, dir string, names []string, runs []files) error {
	if dir != "" && !p.tree.isCheckout(dir) {
		for _, name := range names {
			p.merges[path.Join(dir, name)] = merge{conflict: "its submodule is not checked out: run git submodule update --init --recursive"}
		}
		return nil
	}
	user := p.userIn(dir)
	ours, err := p.readOurs(ctx, dir, names)
	if err != nil {
		return fmt.Errorf("reading your files: %w", err)
	}
	lfs, lfsErr := having(ctx, user, names, "filter", "lfs")
	binary, binaryErr := having(ctx, user, names, "merge", "unset", "binary")
	if err := errors.Join(lfsErr, binaryErr); err != nil {
		return err
	}
	versions := map[string][]version{} // as runs has them
	for _, run := range runs {
		changed := files{}
		for _, name := range names {
			if v, ok := run[path.Join(dir, name)]; ok {
				changed[name] = v
			}
		}
		if err := p.storeLFS(ctx, user, changed, lfs); err != nil {
			return err
		}
		for _, name := range names {
			v, ok := changed[name]
			if !ok {
				v = p.base[path.Join(dir, name)]
			}
			versions[name] = append(versions[name], v)
		}
	}
	for _, name := range names {
		full, opaque := path.Join(dir, name), lfs[name] || binary[name]
		p.ours[full] = ours[name]
		base, err := p.startingPoint(ctx, p.base[full], ours[name], versions[name][1:], opaque)
		if err != nil {
			return err
		}
		if p.merges[full], err = p.merge(ctx, base, ours[name], versions[name][0], opaque); err != nil {
			return err
		}
	}
	if err := p.keepModes(ctx, dir, names); err != nil {
		return err
	}
	return p.keepFiltered(ctx, dir, names)
}

// keepFiltered spares a file of which the user's clean filter drops a part, such as a notebook's output. The merge never saw that part.
func (p *plan) keepFiltered(ctx context.Context, dir string, names []string) error {
	user := p.userIn(dir)
	lossless, err := having(ctx, user, names, "filter", "unspecified", "unset", "lfs")
	if err != nil {
		return err
	}
	for _, name := range names {
		full := path.Join(dir, name)
		ours := p.ours[full]
		if lossless[name] || !ours.regular() || p.merges[full].version == ours {
			continue
		}
		onDisk, readErr := p.tree.ReadFile(full)
		restored, err := user.feed(ctx, "", "cat-file", "--filters", "--path="+name, ours.id)
		if err := errors.Join(readErr, err); err != nil {
			return err
		}
		if strings.ReplaceAll(string(onDisk), "\r\n", "\n") != strings.ReplaceAll(restored, "\r\n", "\n") {
			p.merges[full] = merge{version: ours, conflict: "your git filter leaves out a part of it, which would be lost"}
		}
	}
	return nil
}

// keepModes takes back a change of mode alone where the user's git sees none, or it would be made every time.
func (p *plan) keepModes(ctx context.Context, dir string, names []string) error {
	trusted, err := p.userIn(dir).ask(ctx, "config", "--type=bool", "--default=true", "core.fileMode")
	if trusted != "false" {
		return err
	}
	for _, name := range names {
		name = path.Join(dir, name)
		if m, ours := p.merges[name], p.ours[name]; m.regular() && ours.regular() && m.id == ours.id && isExecutable(p.found[name]) == (m.mode == modeExecutable) {
			p.merges[name] = merge{version: ours, conflict: m.conflict}
		}
	}
	return nil
}

// readOurs stores the user's files as `git add` would.
func (p *plan) readOurs(ctx context.Context, dir string, names []string) (files, error) {
	// The base's entries tell git which files were committed with CRLF, and their modes where the disk has none.
	seed := files{}
	for _, name := range names {
		full := path.Join(dir, name)
		info, err := p.tree.file(full)
		if err != nil {
			return nil, err
		}
		if info != nil {
			p.found[full], seed[name] = info, p.base[full]
		}
	}
	user := p.userIn(dir)
	if err := user.setIndex(ctx, seed); err != nil {
		return nil, err
	}
	if _, err := user.feed(ctx, joinRecords(sortedNames(seed)), "update-index", "--add", "-z", "--stdin"); err != nil {
		return nil, err
	}
	ours, err := user.index(ctx)
	for name := range seed {
		if err == nil && ours[name].absent() { // or it would be taken for a free place
			err = fmt.Errorf("git passed over %q", name)
		}
	}
	return ours, err
}

// write converts every file before it changes any, so that the run's attributes have no say.
func (p *plan) write(ctx context.Context, writes files) (changed []Change, err error) {
	for dir, names := range p.byRepository(writes) {
		if err := p.render(ctx, dir, names, writes); err != nil {
			return nil, err
		}
	}
	names := sortedNames(writes)
	for _, name := range names {
		if err := p.tree.checkUnchanged(name, p.found[name]); err != nil {
			return nil, err
		}
	}
	// Deletions make room for the rest.
	deletions := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !writes[name].absent() })
	others := slices.DeleteFunc(names, func(name string) bool { return writes[name].absent() })
	for _, name := range slices.Concat(deletions, others) {
		change := Change{name, worktree.Modified}
		if writes[name].absent() {
			change.Kind, err = worktree.Deleted, p.tree.remove(name)
		} else {
			err = p.tree.put(name, p.rendered(name), writes[name].mode, p.found[name], p.ours[name].mode)
		}
		if err != nil {
			return changed, fmt.Errorf("stopped at %q (%w): mend that, and apply again for the rest", name, err)
		}
		if p.found[name] == nil {
			change.Kind = worktree.Added
		}
		changed = append(changed, change)
	}
	return changed, nil
}

func (p *plan) rendered(name string) string { return p.path("rendered", name) }

// render writes, in the scratch, each file as the user's git would check it out, and a link as its target.
func (p *plan) render(ctx context.Context, dir string, names []string, writes files) error {
	user, batch := p.userIn(dir), files{}
	if err := user.setIndex(ctx, nil); err != nil {
		return err
	}
	for _, name := range names {
		full := path.Join(dir, name)
		v := writes[full]
		args := []string{"cat-file", "blob", v.id}
		switch {
		case v.absent():
			continue
		case v.mode == modeSymlink:
		case strings.HasPrefix(path.Base(name), "."): // in the index, .gitattributes and .lfsconfig would be obeyed
			args = []string{"cat-file", "--filters", "--path=" + name, v.id}
		default:
			batch[name] = v
			continue
		}
		content, err := user.feed(ctx, "", args...)
		if err != nil {
			return err
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(p.rendered(full)), 0o700), os.WriteFile(p.rendered(full), []byte(content), 0o600)); err != nil {
			return err
		}
	}
	if err := user.setIndex(ctx, batch); err != nil {
		return err
	}
	_, err := user.ask(ctx, "checkout-index", "--all", "--prefix="+p.rendered(dir)+"/")
	return err
}
