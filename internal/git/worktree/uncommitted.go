package worktree

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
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
	found := new([]string)
	p.found = append(p.found, found)
	p.Go(panics.Guard(func() (err error) {
		*found, err = uncommitted(ctx, src, dir, files)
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
// git enters no submodule. files are those of the base, sorted.
func uncommitted(ctx context.Context, src Source, dir string, files []entry) ([]string, error) {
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
		name := record[3:]
		i, known := slices.BinarySearchFunc(files, name, func(e entry, name string) int { return strings.Compare(e.Path, name) })
		// With its filter off, git takes an LFS file's content for a change to its pointer.
		if record[:2] != " M" || !known || files[i].LFS.ID == "" || !files[i].LFS.isAt(filepath.Join(src.Repo, name)) {
			names = append(names, join(dir, name))
		}
	}
	return names, err
}
