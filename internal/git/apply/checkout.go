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
	"syscall"

	"github.com/paddock-run/paddock/internal/git/gitcmd"
)

// A checkout is the user's work tree as their git sees it, read path by path into the scratch.
// All paths are from the top, also those in submodules.
type checkout struct {
	*scratch
	tree  *tree
	paths map[string]local
}

// local is what the user has at a path.
type local struct {
	version // as `git add` would store it
	read    snapshot
	size    int64
	filter  string
	opaque  bool   // never merged by lines
	twin    string // another spelling of this very file, where the file system ignores case
	// unreachable is set in a submodule that is not checked out.
	unreachable bool
}

// A fileID has the content too, since inode numbers repeat across mounts and on some network file systems.
type fileID struct {
	inode uint64
	read  snapshot
}

// byRepository groups paths by their submodule, in which they are relative, since each has settings of its own.
func (c *checkout) byRepository(names []string) map[string][]string {
	groups := map[string][]string{}
	for _, name := range names {
		dir := c.submoduleOf(name)
		groups[dir] = append(groups[dir], strings.TrimPrefix(name, dir+"/"))
	}
	return groups
}

func (c *checkout) userIn(dir string) git { return c.borrow(filepath.Join(c.tree.Name(), dir)) }

// userOf returns the git of a path's repository, and the path in there.
func (c *checkout) userOf(name string) (git, string) {
	dir := c.submoduleOf(name)
	return c.userIn(dir), strings.TrimPrefix(name, dir+"/")
}

// read adds to c.paths the names that it lacks.
func (c *checkout) read(ctx context.Context, names []string) error {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { _, known := c.paths[name]; return known })
	for dir, names := range c.byRepository(names) {
		if dir == "" || c.tree.isCheckout(dir) {
			if err := c.readIn(ctx, dir, names); err != nil {
				return fmt.Errorf("reading your files: %w", err)
			}
			continue
		}
		for _, name := range names {
			c.paths[path.Join(dir, name)] = local{unreachable: true}
		}
	}
	return nil
}

func (c *checkout) readIn(ctx context.Context, dir string, names []string) error {
	// The base's entries tell git which files were committed with CRLF, and their modes where the disk has none.
	seed, found, spellings := files{}, map[string]local{}, map[fileID]string{}
	for _, name := range names {
		full := path.Join(dir, name)
		info, err := c.tree.file(full)
		if err != nil {
			return err
		} else if info == nil {
			continue
		}
		read, err := c.tree.snapshot(full)
		if err != nil {
			return err
		}
		if stat := info.Sys().(*syscall.Stat_t); stat.Nlink == 1 {
			id := fileID{stat.Ino, read}
			if first, seen := spellings[id]; seen {
				found[name] = local{twin: first}
				continue
			}
			spellings[id] = name
		}
		found[name], seed[name] = local{read: read, size: info.Size()}, c.base[full]
	}
	user := c.userIn(dir)
	if err := user.setIndex(ctx, seed); err != nil {
		return err
	}
	if _, err := user.Feed(ctx, gitcmd.JoinRecords(sortedNames(seed)), "update-index", "--add", "-z", "--stdin"); err != nil {
		return err
	}
	stored, indexErr := user.index(ctx)
	filters, filterErr := user.filters(ctx, names)
	drivers, driverErr := user.attribute(ctx, "merge", names)
	if err := errors.Join(indexErr, filterErr, driverErr); err != nil {
		return err
	}
	for _, name := range names {
		l, full := found[name], path.Join(dir, name)
		if _, seeded := seed[name]; seeded && stored[name].absent() { // or it would be taken for a free place
			return fmt.Errorf("git passed over %q", name)
		}
		l.version, l.filter = stored[name], filters[name]
		l.opaque = l.filter == lfs || drivers[name] == "unset" || drivers[name] == "binary"
		if l.twin != "" {
			first := path.Join(dir, l.twin)
			l = c.paths[first]
			l.twin = full
			c.paths[first], l.twin = l, first
		}
		c.paths[full] = l
	}
	return nil
}

// list returns the files that git would have after `git add --all` in the repository at dir.
func (c *checkout) list(ctx context.Context, dir string) (map[string]bool, error) {
	user := userGit(filepath.Join(c.tree.Name(), dir))
	known, knownErr := user.Run(ctx, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	deleted, deletedErr := user.Run(ctx, "ls-files", "-z", "--deleted")
	present := map[string]bool{}
	for _, name := range gitcmd.Records(known) {
		present[path.Join(dir, name)] = true
	}
	for _, name := range gitcmd.Records(deleted) {
		delete(present, path.Join(dir, name))
	}
	return present, errors.Join(knownErr, deletedErr)
}

// store gives a run's filtered files the form in which git stores them, since the run's git has no filters.
func (c *checkout) store(ctx context.Context, changed files) (err error) {
	for name, v := range changed {
		switch filter := c.paths[name].filter; {
		case filter == "" || !v.regular():
		case filter == lfs:
			user, inside := c.userOf(name)
			changed[name], err = user.clean(ctx, inside, v)
		default:
			changed[name], err = c.cleanIfPlain(ctx, name, v)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// cleanIfPlain cleans what the run wrote afresh, such as text where git-crypt expects a cipher, provided that a
// checkout gives it back. What it copied from the base, or edited as the base has it, is in stored form already.
func (c *checkout) cleanIfPlain(ctx context.Context, name string, v version) (version, error) {
	content, contentErr := c.blob(ctx, v)
	base, baseErr := c.blob(ctx, c.base[name])
	if err := errors.Join(contentErr, baseErr); err != nil || !c.base[name].absent() && isBinary(base) == isBinary(content) {
		return v, err
	}
	if _, err := c.with("GIT_OBJECT_DIRECTORY="+c.history[c.submoduleOf(name)]).Line(ctx, "cat-file", "-e", v.id); err == nil {
		return v, nil
	}
	user, inside := c.userOf(name)
	clean, err := user.clean(ctx, inside, v)
	if err != nil {
		return v, err
	}
	if restored, err := c.smudge(ctx, name, clean); err != nil || restored != withoutCR(content) {
		return v, err
	}
	return clean, nil
}

// smudge returns what a checkout would write at name, but for line endings.
func (c *checkout) smudge(ctx context.Context, name string, v version) (string, error) {
	user, inside := c.userOf(name)
	content, err := user.content(ctx, "cat-file", "--filters", "--path="+inside, v.id)
	return withoutCR(content), err
}

func withoutCR(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

// losesPart reports whether the user's clean filter drops a part of a file, such as a notebook's output. A merge never sees that part.
func (c *checkout) losesPart(ctx context.Context, name string) (bool, error) {
	l := c.paths[name]
	if l.filter == "" || l.filter == lfs || !l.regular() {
		return false, nil
	}
	onDisk, readErr := c.tree.ReadFile(name)
	restored, err := c.smudge(ctx, name, l.version)
	return withoutCR(string(onDisk)) != restored, errors.Join(readErr, err)
}

// seesNoChange reports whether v differs from the file only by a mode that the disk has and the user's git ignores.
// Such a change would be made every time.
func (c *checkout) seesNoChange(name string, v version) bool {
	l := c.paths[name]
	return v.regular() && l.regular() && v.id == l.id && (l.read.mode&0o100 != 0) == (v.mode == modeExecutable)
}

// perm returns the permissions that a file keeps when it becomes v, or 0 for a new file's.
func (l local) perm(v version) fs.FileMode {
	if !l.read.mode.IsRegular() {
		return 0
	}
	perm := l.read.mode.Perm()
	if v.mode != l.mode {
		if perm &^= 0o111; v.mode == modeExecutable {
			perm |= (perm & 0o444) >> 2
		}
	}
	return perm
}

func (c *checkout) rendered(name string) string { return c.path("rendered", name) }

// render writes, in the scratch, each file as the user's git would check it out, and a link as its target.
func (c *checkout) render(ctx context.Context, all files) error {
	for dir, names := range c.byRepository(slices.Collect(maps.Keys(all))) {
		if err := c.renderIn(ctx, dir, names, all); err != nil {
			return err
		}
	}
	return nil
}

func (c *checkout) renderIn(ctx context.Context, dir string, names []string, all files) error {
	user, batch := c.userIn(dir), files{}
	if err := user.setIndex(ctx, nil); err != nil {
		return err
	}
	for _, name := range names {
		full := path.Join(dir, name)
		v := all[full]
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
		content, err := user.content(ctx, args...)
		if err != nil {
			return err
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(c.rendered(full)), 0o700), os.WriteFile(c.rendered(full), []byte(content), 0o600)); err != nil {
			return err
		}
	}
	if err := user.setIndex(ctx, batch); err != nil {
		return err
	}
	_, err := user.Line(ctx, "checkout-index", "--all", "--prefix="+c.rendered(dir)+"/")
	return err
}
