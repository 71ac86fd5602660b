package apply

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/paddock-run/paddock/internal/errclass"
	"github.com/paddock-run/paddock/internal/worktree"
)

// Branch is what [ToBranch] made.
type Branch struct {
	Commits int // beyond the base. With none, no branch was made
	Notes   []string
}

// identity is the one that the harness's git has by default.
var identity = []string{
	"GIT_AUTHOR_NAME=paddock", "GIT_AUTHOR_EMAIL=agent@paddock.invalid",
	"GIT_COMMITTER_NAME=paddock", "GIT_COMMITTER_EMAIL=agent@paddock.invalid",
}

// ToBranch makes a new branch of the harness's commits, and one more that brings its files to the base
// plus the diff. It writes only objects and that ref.
func ToBranch(ctx context.Context, work Work, into worktree.Source, name, title string) (branch Branch, err error) {
	user, base := userGit(into.Repo), work.Workspace.Source.Commit
	if err := checkBranch(ctx, user, name, base); err != nil {
		return branch, errclass.Mark(ErrRefused, err)
	}
	err = withScratch(ctx, work, func(s *scratch) error {
		tip, err := s.readBundle(ctx, work.Bundle, base)
		if err != nil {
			tip = base
			branch.Notes = append(branch.Notes, fmt.Sprintf("the harness's commits are left out, and one commit has the whole diff: %v", err))
		}
		tree, inSubmodules, err := s.finalTree(ctx, work.Patch, into.Repo)
		if err != nil {
			return err
		}
		if inSubmodules > 0 {
			branch.Notes = append(branch.Notes, fmt.Sprintf("a branch cannot hold changes inside submodules, so it lacks %d of the changed files: apply without --branch has them", inSubmodules))
		}
		if tip, err = s.commit(ctx, tip, tree, fmt.Sprintf("%s\n\nWhat paddock run %s left uncommitted.\n", title, work.RunID)); err != nil || tip == base {
			return err
		}
		count, err := s.ask(ctx, "rev-list", "--count", tip, "^"+base)
		if err != nil {
			return err
		}
		branch.Commits, _ = strconv.Atoi(count)
		if err := s.send(ctx, user, tip, base); err != nil {
			return fmt.Errorf("no branch was made: %w", err)
		}
		// The empty old value refuses a branch that has appeared meanwhile.
		_, err = user.ask(ctx, "update-ref", "--no-deref", "-m", "paddock apply "+work.RunID, "refs/heads/"+name, tip, "")
		return err
	})
	return branch, err
}

func checkBranch(ctx context.Context, user git, name, base string) error {
	if plain, err := user.ask(ctx, "check-ref-format", "--branch", name); err != nil || plain != name {
		return fmt.Errorf("%q cannot name a branch: `git help check-ref-format` has the rules", name)
	}
	if _, err := user.ask(ctx, "show-ref", "--verify", "refs/heads/"+name); err == nil {
		return fmt.Errorf("there is a branch %q already: choose another name", name)
	}
	if _, err := user.ask(ctx, "cat-file", "-e", base+"^{commit}"); err != nil {
		return fmt.Errorf("%q lacks the run's base, commit %s: fetch it, or apply without --branch", user.dir, base)
	}
	return nil
}

var bundleHead = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64}) HEAD\n$`)

// readBundle returns the harness's HEAD, or base if that has not moved. It does not use git fetch,
// which checks a bundle's objects only in recent versions.
func (s *scratch) readBundle(ctx context.Context, bundle, base string) (string, error) {
	file, err := os.Open(bundle)
	if errors.Is(err, fs.ErrNotExist) {
		return base, nil
	} else if err != nil {
		return "", err
	}
	defer file.Close()
	head, r := "", bufio.NewReader(file)
	for line := ""; line != "\n"; { // the pack follows an empty line
		if line, err = r.ReadString('\n'); err != nil {
			return "", fmt.Errorf("their bundle is damaged: %w", err)
		}
		if match := bundleHead.FindStringSubmatch(line); match != nil {
			head = match[1]
		}
	}
	if head == "" {
		return "", errors.New("they are all on branches that it left")
	}
	if err := s.stream(ctx, r, io.Discard, "index-pack", "--stdin", "--strict", "--fix-thin"); err != nil {
		return "", fmt.Errorf("they fail git's checks: %w", err)
	}
	if kind, _ := s.ask(ctx, "cat-file", "-t", head); kind != "commit" {
		return "", errors.New("its HEAD is no commit")
	}
	if _, err := s.ask(ctx, "merge-base", "--is-ancestor", base, head); err != nil {
		return "", errors.New("it rewrote the history that it started from")
	}
	return head, nil
}

// finalTree is the base plus the diff, less the changes inside submodules, which it counts.
func (s *scratch) finalTree(ctx context.Context, patch, repo string) (tree string, inSubmodules int, err error) {
	changed, err := s.changes(ctx, patch)
	if err != nil {
		return "", 0, err
	}
	nested := func(name string, _ version) bool { return s.submoduleOf(name) != "" }
	total := len(changed)
	maps.DeleteFunc(changed, nested)
	user := s.borrow(repo)
	lfs, err := having(ctx, user, sortedNames(changed), "filter", "lfs")
	if err != nil {
		return "", 0, err
	}
	if err := s.storeLFS(ctx, user, changed, lfs); err != nil {
		return "", 0, err
	}
	final := maps.Clone(s.base)
	maps.Copy(final, s.gitlinks)
	maps.DeleteFunc(final, nested)
	maps.Copy(final, changed)
	if err := s.setIndex(ctx, final); err != nil {
		return "", 0, err
	}
	tree, err = s.ask(ctx, "write-tree")
	return tree, total - len(changed), err
}

// commit returns parent if that has the tree already.
func (s *scratch) commit(ctx context.Context, parent, tree, message string) (string, error) {
	if has, err := s.ask(ctx, "rev-parse", parent+"^{tree}"); err != nil || has == tree {
		return parent, err
	}
	id, err := s.with(identity...).feed(ctx, message, "commit-tree", "-p", parent, tree)
	return strings.TrimSpace(id), err
}

// send gives the user's repository what tip reaches and nothing else of the bundle, once it has passed git's checks.
func (s *scratch) send(ctx context.Context, user git, tip, base string) error {
	pack, err := os.Create(s.path("outgoing.pack"))
	if err != nil {
		return err
	}
	defer pack.Close()
	if err := s.stream(ctx, strings.NewReader(tip+"\n^"+base+"\n"), pack, "pack-objects", "--quiet", "--revs", "--stdout"); err != nil {
		return err
	}
	// Here first: a pack that fails would leave a file behind there.
	if _, err := s.ask(ctx, "index-pack", "--strict", pack.Name()); err != nil {
		return err
	}
	if _, err := pack.Seek(0, io.SeekStart); err != nil {
		return err
	}
	return user.stream(ctx, pack, io.Discard, "index-pack", "--stdin", "--strict")
}
