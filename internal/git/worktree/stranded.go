package worktree

import (
	"context"
	"os"
	"path"
	"regexp"
	"strings"

	"github.com/paddock-run/paddock/internal/fsutil/safefs"
	"github.com/paddock-run/paddock/internal/git/gitcmd"
)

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
func abandoned(ctx context.Context, g gitcmd.Git, former []string, base string) []string {
	if len(former) == 0 {
		return nil
	}
	span := strings.Join(former, "\n") + "\n"
	if base != "" {
		span += "^" + base + "\n"
	}
	// What git cannot read here, the harness could not get back either.
	out, _ := g.Feed(ctx, span, "rev-list", "--ignore-missing", "--stdin", "--topo-order", "--abbrev-commit", "--abbrev=12", "--not", "--all")
	return strings.Fields(out)
}
