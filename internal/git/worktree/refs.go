package worktree

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/paddock-run/paddock/internal/fsutil/safefs"
	"github.com/paddock-run/paddock/internal/git/ancestry"
	"github.com/paddock-run/paddock/internal/git/gitcmd"
)

// tips are the harness's HEAD and branches, read without git.
type tips struct {
	head     string // "" on a branch with no commit
	branches map[string]string
}

const maxRefSize = 4096

var branchRef = regexp.MustCompile(`^refs/heads/[^\pC ~^:?*\[\\]+$`)

func readTips(ctx context.Context, gitDir *os.Root) (tips, error) {
	t := tips{branches: map[string]string{}}
	add := func(name, id string) {
		if id = strings.TrimSpace(id); gitcmd.IsObjectID(id) && branchRef.MatchString(name) && safePath(name) && !strings.HasSuffix(name, ".lock") {
			t.branches[name] = id
		}
	}
	packed, err := safefs.ReadFile(gitDir, "packed-refs", maxMetadata)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return tips{}, err
	}
	for line := range strings.SplitSeq(string(packed), "\n") {
		id, name, _ := strings.Cut(line, " ")
		add(name, id)
	}
	loose := func(name string) bool { return name == "refs" || strings.HasPrefix(name+"/", "refs/heads/") }
	if err := eachFile(ctx, gitDir, loose, func(name string, content io.Reader) error {
		id, err := io.ReadAll(io.LimitReader(content, maxRefSize))
		add(name, string(id))
		return err
	}); err != nil {
		return tips{}, err
	}

	data, err := safefs.ReadFile(gitDir, "HEAD", maxRefSize)
	if err != nil {
		return tips{}, err
	}
	t.head = strings.TrimSpace(string(data))
	if name, ok := strings.CutPrefix(t.head, "ref: "); ok && branchRef.MatchString(name) && safePath(name) {
		t.head = t.branches[name]
	} else if !gitcmd.IsObjectID(t.head) {
		return tips{}, errors.New("HEAD names no commit")
	}
	return t, nil
}

// forget drops the branches that are where the repository was given them.
func (t tips) forget(given []ancestry.Ref) {
	for _, ref := range given {
		if t.branches[ref.Name] == ref.ID {
			delete(t.branches, ref.Name)
		}
	}
}

// moved reports whether any tip is none of the given commits.
func (t tips) moved(given []string) bool {
	for _, id := range t.branches {
		if !slices.Contains(given, id) {
			return true
		}
	}
	return t.head != "" && !slices.Contains(given, t.head)
}

// beyond returns the arguments of git rev-list that leave out all that the given commits reach.
func beyond(given []string) (span []string) {
	for _, id := range given {
		span = append(span, "^"+id)
	}
	return span
}

// write puts the tips in a repository of the host's, where no name becomes a path.
func (t tips) write(gitDir string) error {
	var packed strings.Builder
	for name, id := range t.branches {
		packed.WriteString(id + " " + name + "\n")
	}
	if t.head != "" {
		if err := gitcmd.WriteFile(gitDir, "HEAD", t.head+"\n"); err != nil {
			return err
		}
	}
	return gitcmd.WriteFile(gitDir, "packed-refs", packed.String())
}

// stashWarnings names the repositories in which the harness left a stash. Every workspace starts with none.
func (w *Workspace) stashWarnings() (warnings notes) {
	var holders []string
	w.eachGitDir(func(r repo, gitDir *os.Root) {
		loose, _ := safefs.ReadFile(gitDir, "refs/stash", maxRefSize)
		packed, _ := safefs.ReadFile(gitDir, "packed-refs", maxMetadata)
		if len(loose) > 0 || strings.Contains(string(packed), " refs/stash\n") {
			holders = append(holders, path.Join(sandboxRoot, r.Path))
		}
	})
	warnings.about(holders, "the harness left work in a git stash (%s), which is in neither the diff nor the bundle: resume the run and have it run git stash pop")
	return warnings
}

// leftDetached matches the reflog's entry for leaving a detached HEAD, which names a commit where it otherwise names a branch.
var leftDetached = regexp.MustCompile(`(?m)\tcheckout: moving from ([0-9a-f]{40}|[0-9a-f]{64}) to `)

// formerHeads returns the commits at which the harness left a detached HEAD.
// Those that it amended, rebased or reset away are not among them, since it chose to drop these.
func formerHeads(gitDir *os.Root, base string) (ids []string) {
	log, _ := safefs.ReadFile(gitDir, "logs/HEAD", maxMetadata) // it is optional
	for _, match := range leftDetached.FindAllSubmatch(log, -1) {
		if id := string(match[1]); id != base {
			ids = append(ids, id)
		}
	}
	return ids
}

// abandoned returns the commits that only the former HEADs reach, newest first. g has the harness's refs.
func abandoned(ctx context.Context, g gitcmd.Git, former, given []string) []string {
	if len(former) == 0 {
		return nil
	}
	span := strings.Join(slices.Concat(former, beyond(given)), "\n") + "\n"
	// What git cannot read here, the harness could not get back either.
	out, _ := g.Feed(ctx, span, "rev-list", "--ignore-missing", "--stdin", "--topo-order", "--abbrev-commit", "--abbrev=12", "--not", "--all")
	return strings.Fields(out)
}
