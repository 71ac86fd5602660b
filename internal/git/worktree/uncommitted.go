package worktree

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/paddock-run/paddock/internal/errs/panics"
	"github.com/paddock-run/paddock/internal/git/gitcmd"
)

// A dirtyCheck looks for uncommitted changes in the source, while the run gets on with its start.
type dirtyCheck struct {
	errgroup.Group
	found []*[]string // one for each repository
}

func (p *dirtyCheck) start(ctx context.Context, src Source, dir string, files []entry) {
	pointers, found := map[string]lfsPointer{}, new([]string)
	for _, e := range files {
		if e.LFS.ID != "" {
			pointers[e.Path] = e.LFS
		}
	}
	p.found = append(p.found, found)
	p.Go(panics.Guard(func() (err error) {
		*found, err = uncommitted(ctx, src, dir, pointers)
		return err
	}))
}

func (p *dirtyCheck) warnings() (warnings notes) {
	if err := p.Wait(); err != nil {
		warnings.add("could not check the repository for uncommitted changes, which are never in the workspace: %v", err)
	}
	var names []string
	for _, found := range p.found {
		names = append(names, *found...)
	}
	warnings.about(names, "uncommitted changes are not in the workspace (%s): commit them, or use --workdir")
	return warnings
}

// uncommitted lists what git status shows in the source, below dir. Tracked
// attributes choose among the user's filters, so each one is switched off, and
// git enters no submodule.
func uncommitted(ctx context.Context, src Source, dir string, pointers map[string]lfsPointer) ([]string, error) {
	g := userGitAt(src.GitDir, src.Repo)
	keys, err := g.Run(ctx, "config", "-z", "--name-only", "--list")
	if err != nil {
		return nil, err
	}
	count := 0
	for _, key := range gitcmd.Records(keys) {
		if strings.HasPrefix(key, "filter.") { // an empty value means no command, and not required
			g = g.With(fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", count, key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=", count))
			count++
		}
	}
	g = g.With(fmt.Sprintf("GIT_CONFIG_COUNT=%d", count))
	out, err := g.Run(ctx, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal", "--ignore-submodules=dirty")
	var names []string
	for _, record := range gitcmd.Records(out) {
		if name := record[3:]; record[:2] != " M" || !holds(src.Repo, name, pointers[name]) {
			names = append(names, join(dir, name))
		}
	}
	return names, err
}

// With its filter off, git takes an LFS file's content for a change to its pointer.
func holds(top, name string, p lfsPointer) bool {
	if p.ID == "" {
		return false
	}
	f, err := os.Open(filepath.Join(top, name))
	if err != nil {
		return false
	}
	defer f.Close()
	return p.matches(f)
}
