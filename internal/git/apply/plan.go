package apply

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
)

// A plan is the merge of every path that the run touched. Making it writes nothing in the work tree.
type plan struct {
	*checkout
	work    Work
	options Options
	omitted omissions

	changed files    // by the run, against the base
	earlier []step   // newest first
	touched []string // by any of them, sorted
	record  record

	start, theirs files             // the change to merge, for each touched path
	moved         map[string]string // where the user has moved files
	edits         []edit
}

// An edit is what becomes of one of the user's files.
type edit struct {
	merge
	from, to string   // its path now and afterwards
	settles  []string // the run's paths that it stands for. The last has the run's version
	skipped  string   // why it lacks some of the run's work, which is not new to it
}

func (e edit) keptBack() bool { return e.conflict != "" && !e.marked }

func (p *plan) make(ctx context.Context, stored record) (err error) {
	if err := p.load(ctx, stored); err != nil {
		return err
	}
	if p.record, err = p.infer(ctx, stored); err != nil {
		return err
	}
	if len(p.options.Paths) > 0 {
		renames, _, err := p.renamesFromBase(ctx, p.changed)
		if err != nil {
			return err
		}
		p.options.Paths = p.options.Paths.withBothNames(renames)
	}
	if p.options.Again {
		p.forget()
	}
	if err := p.begin(ctx); err != nil {
		return err
	}
	if discarded, err := p.discarded(ctx); err != nil {
		return err
	} else if discarded {
		p.forget()
		if err := p.begin(ctx); err != nil {
			return err
		}
	}
	if err := p.mergeAll(ctx); err != nil {
		return err
	}
	p.findObstacles()
	return nil
}

// load reads the runs' versions and the user's.
func (p *plan) load(ctx context.Context, stored record) error {
	var steps []step
	touched := files{}
	for _, run := range slices.Concat([]Run{p.work.Run}, p.work.Earlier) {
		changed, err := p.changes(ctx, run.Patch)
		if err != nil {
			return err
		}
		steps = append(steps, step{run, changed})
		maps.Copy(touched, changed)
	}
	for name := range stored {
		touched[name] = version{}
	}
	p.changed, p.earlier, p.touched = steps[0].changed, steps[1:], sortedNames(touched)
	if err := p.read(ctx, p.touched); err != nil {
		return err
	}
	for _, step := range steps {
		if err := p.store(ctx, step.changed); err != nil {
			return err
		}
	}
	return nil
}

func (p *plan) mergeAll(ctx context.Context) error {
	renamed, err := p.runRenames(ctx)
	if err != nil {
		return err
	}
	known, taken := slices.Clone(p.touched), map[string]bool{}
	for from, to := range renamed {
		taken[to] = p.follows(from, to)
	}
	for _, name := range p.touched {
		if taken[name] {
			continue
		}
		e := edit{from: name, to: name, settles: []string{name}}
		if to := renamed[name]; taken[to] {
			e.to, e.settles = to, []string{name, to}
		}
		// A file of the run's own at the user's new name is another matter.
		if to, moved := p.moved[name]; moved && (p.theirs[to].absent() || to == e.to) {
			e.from, e.to, known = to, to, append(known, to)
		}
		if !p.options.Paths.selects(append([]string{e.from}, e.settles...)...) {
			continue
		}
		if e.merge, err = p.mergeOne(ctx, e, renamed[name]); err != nil {
			return err
		}
		if e.keptBack() {
			e.to, e.version = e.from, p.paths[e.from].version
		}
		if e.skipped, err = p.whySkipped(ctx, name); err != nil {
			return err
		}
		p.edits = append(p.edits, e)
	}
	return p.options.Paths.check(known)
}

// follows reports whether a rename of the run's can be merged as one. Otherwise it is a deletion and an addition.
func (p *plan) follows(from, to string) bool {
	old, new := p.paths[from], p.paths[to]
	switch {
	case old.twin == to, p.moved[from] == to:
		return true
	case old.unreachable || new.unreachable || p.submoduleOf(from) != p.submoduleOf(to):
		return false
	case old.filter != new.filter: // or the run could move what a filter has decrypted to where none encrypts it
		return false
	}
	return new.absent() && p.tree.obstacle(to, func(string) bool { return false }) == ""
}

// mergeOne merges the run's change into the user's file. renamedTo is set if the run renamed it.
func (p *plan) mergeOne(ctx context.Context, e edit, renamedTo string) (merge, error) {
	name, last := e.settles[0], e.settles[len(e.settles)-1]
	l, start, theirs := p.paths[e.from], p.start[name], p.theirs[last]
	conflict := func(format string, args ...any) (merge, error) {
		return merge{conflict: fmt.Sprintf(format, args...)}, nil
	}
	switch {
	case name == last && start == theirs, theirs.absent() && !p.theirs[l.twin].absent():
		return merge{version: l.version}, nil
	case l.unreachable:
		return conflict("its submodule is not checked out: run git submodule update --init --recursive")
	case name != last && l.absent():
		return conflict("the run renamed it to %q, and you no longer have it", last)
	case name != last && e.to != last:
		return conflict("you renamed %q to this, and the run renamed it to %q", name, last)
	case e.from != name && theirs.absent():
		return conflict("you renamed %q to this, and the run deleted it", name)
	case theirs.absent() && !l.absent() && renamedTo == "":
		if mayBeMove := p.omitted.mayBeMove(l.size); mayBeMove != "" {
			return conflict("%s; its files are in %s", mayBeMove, p.work.Workspace.Root())
		}
	}
	merged, err := p.merge(ctx, start, l.version, theirs, l.opaque || p.paths[e.to].opaque)
	if p.seesNoChange(e.from, merged.version) {
		merged.version = l.version
	}
	if err != nil || merged.version == l.version && e.from == e.to {
		return merged, err
	}
	if loses, err := p.losesPart(ctx, e.from); loses || err != nil {
		return merge{conflict: "your git filter leaves out a part of it, which would be lost"}, err
	}
	return merged, nil
}

// findObstacles turns each new file that has no room into a conflict.
func (p *plan) findObstacles() {
	leaving := map[string]bool{}
	for _, e := range p.edits {
		leaving[e.from] = leaving[e.from] || !p.paths[e.from].absent() && (e.absent() || e.from != e.to)
	}
	for i, e := range p.edits {
		if p.paths[e.from].absent() && !e.absent() {
			if obstacle := p.tree.obstacle(e.to, func(name string) bool { return leaving[name] }); obstacle != "" {
				p.edits[i].merge = merge{conflict: obstacle}
			}
		}
	}
}

// writes are the edits that change a file, in an order in which each makes room for the next.
func (p *plan) writes() []edit {
	rank := func(e edit) int { return slices.Index([]bool{e.absent(), e.from != e.to, true}, true) }
	writes := slices.DeleteFunc(slices.Clone(p.edits), func(e edit) bool { return e.from == e.to && e.version == p.paths[e.from].version })
	slices.SortStableFunc(writes, func(a, b edit) int { return cmp.Compare(rank(a), rank(b)) })
	return writes
}

// keepOnly drops the edits that an apply did not get to.
func (p *plan) keepOnly(made []Change) {
	written := map[string]bool{}
	for _, change := range made {
		written[change.Path] = true
	}
	p.edits = slices.DeleteFunc(p.edits, func(e edit) bool { return !written[e.to] })
}

// recordAfter is the record once the edits are made.
func (p *plan) recordAfter() record {
	after := maps.Clone(p.record)
	for _, e := range p.edits {
		for _, name := range e.settles {
			old, recorded := after[name]
			v, start := p.theirs[name], p.start[name]
			if e.keptBack() || p.passesOver(name) {
				continue
			}
			now := applied{Mode: v.mode, ID: v.id, Run: p.work.Created}
			if recorded && old.version() == v && start == v {
				now = old
			} else if e.marked {
				ours := p.paths[e.from]
				now.Marked = &marked{Start: [2]string{start.mode, start.id}, Ours: [2]string{ours.mode, ours.id}}
			}
			now.TakenBack = e.skipped == reasonTakenBack
			after[name] = now
		}
	}
	return after
}
