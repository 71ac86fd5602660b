package apply

import (
	"context"
	"maps"
	"slices"
)

// This file finds where each path's merge starts: at the last version that the user was given, so that
// what they have changed or taken back since then stays so.

// A step is a run with what it made of each path that it touched.
type step struct {
	Run
	changed files
}

// infer makes up the record of a work tree that may have been given an earlier run with none being kept.
// An apply brings all of a run, so one file that has a run's own change vouches for the others.
func (p *plan) infer(ctx context.Context) (record, error) {
	for i, earlier := range p.earlier {
		if !earlier.Unrecorded && !delivered(p.work) {
			continue
		}
		var before files
		if i+1 < len(p.earlier) {
			before = p.earlier[i+1].changed
		}
		if found, err := p.hasAnyOf(ctx, before, earlier.changed); err != nil {
			return nil, err
		} else if found {
			inferred := record{}
			for name, v := range earlier.changed {
				inferred[name] = applied{Mode: v.mode, ID: v.id, Run: earlier.Created}
			}
			return inferred, nil
		}
	}
	return record{}, nil
}

func (p *plan) hasAnyOf(ctx context.Context, before, after files) (bool, error) {
	for name, v := range after {
		l, previous := p.paths[name], p.version(before, name)
		if v == previous || l.unreachable {
			continue
		}
		has, err := p.includes(ctx, l.version, previous, v, l.opaque)
		if has && err == nil { // or it may only lack what the run took back
			has, err = p.includes(ctx, l.version, p.base[name], v, l.opaque)
		}
		if has || err != nil {
			return has, err
		}
	}
	return false, nil
}

// begin sets, from the record, the two ends of each path's change, and finds where the user has moved files.
func (p *plan) begin(ctx context.Context) (err error) {
	p.start, p.theirs = files{}, files{}
	for _, name := range p.touched {
		if p.start[name], err = p.startOf(ctx, name); err != nil {
			return err
		}
		if p.theirs[name] = p.version(p.changed, name); p.passesOver(name) {
			p.theirs[name] = p.start[name]
		}
	}
	p.moved, err = p.userRenames(ctx)
	return err
}

// passesOver reports whether the run has no say on a path: a later run has been applied to it, or the diff leaves it out.
func (p *plan) passesOver(name string) bool {
	_, inDiff := p.changed[name]
	return p.record[name].Run.After(p.work.Created) || !inDiff && p.omitted.covers(name)
}

func (p *plan) startOf(ctx context.Context, name string) (version, error) {
	start, l := p.base[name], p.paths[name]
	given, recorded := p.record[name]
	if recorded {
		start = given.version()
	}
	// Throwing the markers away and asking for the same run is another try.
	if from := given.Unmarked; from != nil && given.Run.Equal(p.work.Created) && l.version == (version{from[0], from[1]}) {
		return l.version, nil
	}
	// A later version can have come by a patch, a merge or an apply that was killed.
	for _, earlier := range p.earlier {
		if v := p.version(earlier.changed, name); v != start && earlier.Created.After(given.Run) && !l.unreachable {
			if has, err := p.includes(ctx, l.version, start, v, l.opaque); has || err != nil {
				return v, err
			}
		}
	}
	return start, nil
}

// ours is what the user has of a path, wherever they have moved it.
func (p *plan) ours(name string) local {
	if to, moved := p.moved[name]; moved {
		return p.paths[to]
	}
	return p.paths[name]
}

// discarded reports whether the user asks again for work of which they have kept nothing, as after `git reset --hard`.
// Such an apply could do nothing else, so it starts over.
func (p *plan) discarded(ctx context.Context) (bool, error) {
	askedAgain := len(p.options.Paths) > 0
	for _, name := range p.selected() {
		if p.start[name] != p.theirs[name] {
			return false, nil
		}
		askedAgain = askedAgain || !p.record[name].Run.Before(p.work.Created)
	}
	for _, name := range p.selected() {
		l := p.ours(name)
		if undone, err := p.includes(ctx, l.version, p.start[name], p.base[name], l.opaque); !askedAgain || !undone || err != nil {
			return false, err
		}
	}
	return askedAgain, nil
}

func (p *plan) selected() []string {
	return slices.DeleteFunc(slices.Clone(p.touched), func(name string) bool { return !p.options.Paths.selects(name) })
}

// forget drops the selected paths from the record. What an earlier apply skipped must be asked for by a flag or a path.
func (p *plan) forget() {
	asked := p.options.Again || len(p.options.Paths) > 0
	maps.DeleteFunc(p.record, func(name string, a applied) bool { return p.options.Paths.selects(name) && (asked || !a.TakenBack) })
}

const reasonTakenBack = "what was applied to it before has been taken back"

// whySkipped says why the record keeps some of the run's version of a path from the user, or returns "".
func (p *plan) whySkipped(ctx context.Context, name string) (string, error) {
	given, recorded := p.record[name]
	l, v := p.ours(name), p.version(p.changed, name)
	switch {
	case !recorded || l.unreachable || l.twin != "" || l.version == v || p.start[name] != given.version():
		return "", nil
	case given.version() != v && given.Run.After(p.work.Created):
		return "a later run has been applied to it", nil
	case v == p.base[name]:
		return "", nil
	}
	merged, err := p.merge(ctx, p.base[name], l.version, given.version(), l.opaque)
	if err != nil || merged.conflict != "" || merged.version == l.version {
		return "", err
	}
	return reasonTakenBack, nil
}
