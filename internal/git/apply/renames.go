package apply

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/paddock-run/paddock/internal/git/gitcmd"
)

// findRenames pairs files that went with files that came, as `git merge` does. It returns the new path by the old.
func (s *scratch) findRenames(ctx context.Context, went, came files) (map[string]string, error) {
	renames := map[string]string{}
	if len(went) == 0 || len(came) == 0 {
		return renames, nil
	}
	before, beforeErr := s.writeTree(ctx, went)
	after, afterErr := s.writeTree(ctx, came)
	if err := errors.Join(beforeErr, afterErr); err != nil {
		return nil, err
	}
	// With no index, git cannot read the run's attributes.
	out, err := s.with("GIT_INDEX_FILE="+s.path("no-index")).Run(ctx,
		"diff-tree", "-r", "-z", "--name-status", "--find-renames", "--no-rename-empty", "-l7000", "--diff-filter=R", before, after)
	for found := range slices.Chunk(gitcmd.Records(out), 3) { // score, old, new
		renames[found[1]] = found[2]
	}
	return renames, err
}

// renamesFromBase returns the renames among the changes, and all the files that went.
func (s *scratch) renamesFromBase(ctx context.Context, changed files) (renames map[string]string, went files, err error) {
	went, came := files{}, files{}
	for name, v := range changed {
		if v.absent() {
			went[name] = s.base[name]
		} else if s.base[name].absent() {
			came[name] = v
		}
	}
	renames, err = s.findRenames(ctx, went, came)
	return renames, went, err
}

// runRenames returns the renames from the starting point to the run's version.
func (p *plan) runRenames(ctx context.Context) (map[string]string, error) {
	went, came := files{}, files{}
	for _, name := range p.touched {
		if start, theirs := p.start[name], p.theirs[name]; theirs.absent() && !start.absent() {
			went[name] = start
		} else if start.absent() && !theirs.absent() {
			came[name] = theirs
		}
	}
	respelled := map[string]string{}
	for name := range went {
		// However unlike they are, deleting the one would take the other.
		if twin := p.paths[name].twin; !came[twin].absent() {
			respelled[name] = twin
			delete(went, name)
			delete(came, twin)
		}
	}
	renames, err := p.findRenames(ctx, went, came)
	maps.Copy(respelled, renames)
	return respelled, err
}

// userRenames returns where the user has moved files that the run touched, whether or not git has been told.
func (p *plan) userRenames(ctx context.Context) (map[string]string, error) {
	missing := slices.DeleteFunc(slices.Clone(p.touched), func(name string) bool {
		return p.start[name].absent() || !p.paths[name].absent() || p.paths[name].unreachable
	})
	all := map[string]string{}
	for dir := range p.byRepository(missing) {
		renames, err := p.userRenamesIn(ctx, dir, missing)
		if err != nil {
			return nil, err
		}
		maps.Copy(all, renames)
	}
	return all, nil
}

func (p *plan) userRenamesIn(ctx context.Context, dir string, missing []string) (map[string]string, error) {
	present, err := p.list(ctx, dir)
	if err != nil {
		return nil, err
	}
	for _, name := range p.touched { // these may be ignored, or outside a sparse checkout
		present[name] = !p.paths[name].absent()
	}
	// Every file that went takes part, or one of the run's could be paired with another's new name.
	went, came, sought := files{}, files{}, files{}
	for _, name := range slices.Concat(sortedNames(p.base), p.touched) {
		if v := p.version(p.start, name); !present[name] && !v.absent() && p.submoduleOf(name) == dir {
			went[name] = v
		}
	}
	for _, name := range missing {
		sought[name] = p.start[name]
	}
	sizes, err := p.sizes(ctx, sought, func(name string) bool { return p.paths[name].filter == lfs })
	if err != nil {
		return nil, err
	}
	largest := slices.Max(slices.Collect(maps.Values(sizes)))
	var candidates []string
	for name, there := range present {
		if there && p.version(p.start, name).absent() && p.submoduleOf(name) == dir && p.mayBeRenamed(name, largest) {
			candidates = append(candidates, name)
		}
	}
	if err := p.read(ctx, candidates); err != nil {
		return nil, err
	}
	for _, name := range candidates {
		came[name] = p.paths[name].version
	}
	return p.findRenames(ctx, went, came)
}

// mayBeRenamed spares git the user's files that it cannot read, or that are too large to be like one of that size.
func (p *plan) mayBeRenamed(name string, size int64) bool {
	const growth = 4 // twice for likeness, and twice for line endings or an encoding
	info, _ := p.tree.file(name)
	if info == nil || info.Size() > growth*size {
		return false
	}
	_, err := p.tree.snapshot(name)
	return err == nil
}
