package apply

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock-run/paddock/internal/errs/errclass"
	"github.com/paddock-run/paddock/internal/fsutil"
	"github.com/paddock-run/paddock/internal/git/gitcmd"
	"github.com/paddock-run/paddock/internal/git/worktree"
)

// Branch is what [ToBranch] made.
type Branch struct {
	Base    string // the user's commit that it starts from
	Commits int    // beyond the base. With none, no branch was made
	Notes   []string
}

// identity is the one that the harness's git has by default.
var identity = []string{
	"GIT_AUTHOR_NAME=paddock", "GIT_AUTHOR_EMAIL=agent@paddock.invalid",
	"GIT_COMMITTER_NAME=paddock", "GIT_COMMITTER_EMAIL=agent@paddock.invalid",
}

// ToBranch makes a new branch of the harness's commits, and one more that brings its files to the base
// plus the diff. With paths, it has only that one, for those paths. It writes only objects and that ref.
func ToBranch(ctx context.Context, work Work, into worktree.Source, name, title string, paths Paths) (branch Branch, err error) {
	user, base := userGit(into.Repo), work.Workspace.Source.Commit
	if err := checkBranch(ctx, user, name, base); err != nil {
		return branch, errclass.Mark(ErrRefused, err)
	}
	err = withScratch(ctx, work, nil, func(s *scratch) error {
		b := &brancher{scratch: s, user: s.borrow(into.Repo), baseCommit: base, named: work.Workspace.Repos[0].View.Named,
			partial: work.Workspace.PartialCommits(), cleaned: map[[2]string]string{}}
		tip := b.build(ctx, work, paths, fmt.Sprintf("%s\n\nWhat paddock run %s left uncommitted.\n", title, work.ID))
		base = b.baseCommit
		branch.Base, branch.Notes = base, b.notes
		branch.Commits, _ = strconv.Atoi(s.Line(ctx, "rev-list", "--count", tip, "^"+base))
		if s.Err() != nil || tip == base {
			return s.Err()
		}
		if err := errors.Join(saveBranched(work, b.carried), b.send(ctx, user, tip)); err != nil {
			return fmt.Errorf("no branch was made: %w", err)
		}
		// The empty old value refuses a branch that has appeared meanwhile.
		_, err := user.Line(ctx, "update-ref", "--no-deref", "-m", "paddock apply "+work.ID, "refs/heads/"+name, tip, "")
		return err
	})
	return branch, err
}

// A brancher builds a branch in the scratch.
type brancher struct {
	*scratch
	user       gitcmd.Series // reads the attributes of the user's work tree
	baseCommit string
	named      []string             // the commits that --ref brought, which are the user's own
	partial    []string             // nil unless the base's history lacks objects
	cleaned    map[[2]string]string // blob ids, by path and the harness's id
	notes      []string
	carried    record // the run's changes that the branch has
}

func (b *brancher) note(format string, args ...any) {
	b.notes = append(b.notes, fmt.Sprintf(format, args...))
}

// build returns the branch's last commit.
func (b *brancher) build(ctx context.Context, work Work, paths Paths, message string) string {
	tip, base := b.baseCommit, b.baseCommit
	if len(paths) == 0 {
		err := work.BundleErr
		if err == nil {
			tip, err = b.readBundle(ctx, work.Bundle, b.baseCommit, b.partial)
		}
		if err != nil {
			tip = b.baseCommit
			b.note("the harness's commits are left out, and one commit has the whole diff: %v", err)
		}
	}
	copied, err := work.Workspace.Copied()
	b.Fail(err)
	start := b.startCommit(ctx, work)
	tip = b.replant(ctx, base, start, tip, copied)
	changed, committed := b.changes(ctx, work.Patch), b.treeFiles(ctx, tip)
	b.dropUnselected(ctx, changed, paths, b.keepCommitted(changed, committed, omissionsOf(work.Changes)))
	b.carried = recordOf(changed, work.Run)
	final := maps.Clone(b.base)
	maps.Copy(final, changed)
	b.placeSubmodules(final, committed)
	// Before the filters, or one that never gives the same output twice would make the trees differ.
	tip = b.commit(ctx, tip, b.writeTree(ctx, b.outsideCheckout(committed, final), final), message)
	if tip == start {
		return b.baseCommit
	} else if start != b.baseCommit {
		b.note("the first commit, %.12s, is the uncommitted work that the run started from: if you still have that work, set it aside with git stash -u before you merge", start)
	}
	if slices.ContainsFunc(sortedNames(changed), func(name string) bool { return path.Base(name) == ".gitattributes" }) {
		b.note("the run changed a .gitattributes, which was not obeyed: a file that only its version gives a filter is committed as the harness wrote it")
	}
	return b.rewrite(ctx, tip)
}

// keepCommitted gives changed the harness's committed version of each path that the diff leaves out,
// which the last commit would otherwise undo. It returns the omissions that no commit makes up for.
func (b *brancher) keepCommitted(changed, committed files, omitted omissions) omissions {
	lacking := maps.Clone(omitted)
	for name := range omitted {
		if _, inDiff := changed[name]; !inDiff && committed[name].Absent() && !b.base[name].Absent() && b.submoduleOf(name) == "" {
			changed[name] = version{}
		}
	}
	for name, v := range committed {
		if _, inDiff := changed[name]; !inDiff && v != b.base[name] && v != b.skipped[name] && v.Mode != gitcmd.ModeGitlink && omitted.covers(name) {
			changed[name] = v
			delete(lacking, name)
		}
	}
	return lacking
}

// outsideCheckout returns the committed files that a sparse checkout had neither at its start nor at its end.
// A merge can change those, and no diff shows it.
func (b *brancher) outsideCheckout(committed, final files) files {
	if len(b.skipped) == 0 {
		return nil
	}
	outside := maps.Clone(committed)
	maps.DeleteFunc(outside, func(name string, v version) bool {
		_, known := final[name]
		return known || v.Mode == gitcmd.ModeGitlink
	})
	if added := slices.DeleteFunc(sortedNames(outside), func(name string) bool { return !b.skipped[name].Absent() }); len(added) > 0 {
		b.note("the branch keeps %d new files, such as %q, that the harness committed and its sparse checkout does not have", len(added), added[0])
	}
	return outside
}

// dropUnselected drops from changed what paths does not select, and each deletion that may be half of a move.
func (b *brancher) dropUnselected(ctx context.Context, changed files, paths Paths, omitted omissions) {
	b.Fail(paths.check(sortedNames(changed)))
	went, came := wentAndCame(sortedNames(changed), b.base, changed)
	renames, filters := b.findRenames(ctx, went, came), filtersOf(ctx, b.user, sortedNames(went))
	sizes := b.sizes(ctx, went, func(name string) bool { return filters[name] == lfs })
	paths = paths.withBothNames(renames)
	for _, name := range sortedNames(changed) {
		if !paths.selects(name) {
			delete(changed, name)
		} else if size, deleted := sizes[name]; deleted && renames[name] == "" && omitted.mayBeMove(size) != "" {
			b.note("the branch keeps %q: %s", name, omitted.mayBeMove(size))
			delete(changed, name)
		}
	}
}

func checkBranch(ctx context.Context, user gitcmd.Git, name, base string) error {
	if plain, err := user.Line(ctx, "check-ref-format", "--branch", name); err != nil || plain != name {
		return fmt.Errorf("%q cannot name a branch: `git help check-ref-format` has the rules", name)
	}
	if _, err := user.Line(ctx, "show-ref", "--verify", "refs/heads/"+name); err == nil {
		return fmt.Errorf("there is a branch %q already: choose another name", name)
	}
	if _, err := user.Line(ctx, "cat-file", "-e", base+"^{commit}"); err != nil {
		return fmt.Errorf("%q lacks the run's base, commit %s: fetch it, or apply without --branch", user.Dir, base)
	}
	return nil
}

// readBundle returns the harness's HEAD, or base if that has not moved.
func (s *scratch) readBundle(ctx context.Context, bundle, base string, partial []string) (string, error) {
	head, err := s.Git.Unbundle(ctx, bundle, partial)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return base, nil
	case err != nil:
		return "", err
	case head == "":
		return "", errors.New("they are all on branches that it left")
	}
	if kind, _ := s.Git.Line(ctx, "cat-file", "-t", head); kind != "commit" {
		return "", errors.New("its HEAD is no commit")
	}
	if _, err := s.Git.Line(ctx, "merge-base", "--is-ancestor", base, head); err != nil {
		return "", errors.New("it rewrote the history that it started from")
	}
	return head, nil
}

// commit returns parent if that has the tree already.
func (s *scratch) commit(ctx context.Context, parent, tree, message string) string {
	if s.Line(ctx, "rev-parse", parent+"^{tree}") == tree {
		return parent
	}
	return strings.TrimSpace(s.With(identity...).Feed(ctx, message, "commit-tree", "-p", parent, tree))
}

// send gives the user's repository what tip reaches and nothing else of the bundle, once it has passed git's checks.
func (b *brancher) send(ctx context.Context, user gitcmd.Git, tip string) error {
	pack, err := os.Create(b.path("outgoing.pack"))
	if err != nil {
		return err
	}
	defer pack.Close()
	span, checks := tip+"\n^"+b.baseCommit+"\n", gitcmd.PackChecks(b.partial != nil)
	for _, commit := range b.named { // a partial clone could not pack their files
		if _, err := user.Line(ctx, "cat-file", "-e", commit); err == nil {
			span += "^" + commit + "\n"
		}
	}
	b.Fail(b.Git.Stream(ctx, strings.NewReader(span), pack, "pack-objects", "--quiet", "--revs", "--stdout"))
	// Here first: a pack that fails would leave a file behind there.
	b.Run(ctx, "index-pack", checks, pack.Name())
	if _, err := pack.Seek(0, io.SeekStart); err != nil || b.Err() != nil {
		return errors.Join(b.Err(), err)
	}
	return user.Stream(ctx, pack, io.Discard, "index-pack", "--stdin", checks)
}

// placeSubmodules puts into final, in place of their files, the submodules where the harness's last commit has them.
// Any other repository that it committed stays files, since its commit does not come back.
func (b *brancher) placeSubmodules(final, committed files) {
	lacking := 0
	for _, dir := range sortedNames(committed) {
		link := committed[dir]
		if link.Mode != gitcmd.ModeGitlink {
			continue
		}
		origin := b.originOf(dir, committed)
		if origin == "" || fsutil.WithinSet(dir, final) {
			continue
		}
		had, has := below(b.base, origin), below(final, dir)
		for name := range has {
			delete(final, dir+"/"+name)
		}
		if final[dir] = link; link != b.gitlinks[origin] {
			b.note("the harness moved the submodule %q to commit %.12s. Commits and changes that it made in there do not come back in a branch: apply without --branch has their files", dir, link.ID)
			continue
		}
		all := maps.Clone(had)
		maps.Copy(all, has)
		for name := range all {
			if had[name] != has[name] {
				lacking++
			}
		}
	}
	if lacking > 0 {
		b.note("a branch cannot hold changes inside submodules, so it lacks %d of the changed files: apply without --branch has them", lacking)
	}
}

// originOf returns the base's path for the submodule that is committed at dir, or "".
// One that has left its path is known by its commit or, if that changed too, by its name.
func (b *brancher) originOf(dir string, committed files) string {
	if !b.gitlinks[dir].Absent() {
		return dir
	}
	for _, alike := range []func(string) bool{
		func(old string) bool { return b.gitlinks[old] == committed[dir] },
		func(old string) bool { return path.Base(old) == path.Base(dir) },
	} {
		if i := slices.IndexFunc(b.submodules, func(old string) bool { return committed[old].Mode != gitcmd.ModeGitlink && alike(old) }); i >= 0 {
			return b.submodules[i]
		}
	}
	return ""
}

// below returns the files below dir, by their paths from there.
func below(all files, dir string) files {
	found, prefix := files{}, dir+"/"
	for name, v := range all {
		if inside, ok := strings.CutPrefix(name, prefix); ok {
			found[inside] = v
		}
	}
	return found
}
