package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/paddock-run/paddock/internal/git/gitcmd"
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

func (p *plan) make(ctx context.Context, stored record) {
	p.load(ctx, stored)
	p.record = p.infer(ctx, stored)
	if len(p.options.Paths) > 0 {
		went, came := wentAndCame(sortedNames(p.changed), p.base, p.changed)
		p.options.Paths = p.options.Paths.withBothNames(p.findRenames(ctx, went, came))
	}
	if p.options.Again {
		p.forget()
	}
	p.begin(ctx)
	if p.discarded(ctx) {
		p.forget()
		p.begin(ctx)
	}
	p.mergeAll(ctx)
	p.findObstacles()
}

// load reads the runs' versions and the user's.
func (p *plan) load(ctx context.Context, stored record) {
	var steps []step
	touched := files{}
	for _, run := range slices.Concat([]Run{p.work.Run}, p.work.Earlier) {
		changed := p.changes(ctx, run.Patch)
		steps = append(steps, step{run, changed})
		maps.Copy(touched, changed)
	}
	for name := range stored {
		touched[name] = version{}
	}
	p.changed, p.earlier, p.touched = steps[0].changed, steps[1:], sortedNames(touched)
	p.read(ctx, p.touched)
	for _, step := range steps {
		p.store(ctx, step.changed)
	}
}

func (p *plan) mergeAll(ctx context.Context) {
	renamed := p.runRenames(ctx)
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
		if to, moved := p.moved[name]; moved && (p.theirs[to].Absent() || to == e.to) {
			e.from, e.to, known = to, to, append(known, to)
		}
		if !p.options.Paths.selects(append([]string{e.from}, e.settles...)...) {
			continue
		}
		e.merge = p.mergeOne(ctx, e, renamed[name])
		if e.keptBack() {
			e.to, e.version = e.from, p.paths[e.from].version
		}
		e.skipped = p.whySkipped(ctx, name)
		p.edits = append(p.edits, e)
	}
	p.Fail(p.options.Paths.check(known))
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
	return new.Absent() && p.tree.obstacle(to, func(string) bool { return false }) == ""
}

// mergeOne merges the run's change into the user's file. renamedTo is set if the run renamed it.
func (p *plan) mergeOne(ctx context.Context, e edit, renamedTo string) merge {
	name, last := e.settles[0], e.settles[len(e.settles)-1]
	l, start, theirs := p.paths[e.from], p.start[name], p.theirs[last]
	conflict := func(format string, args ...any) merge {
		return merge{conflict: fmt.Sprintf(format, args...)}
	}
	switch {
	case name == last && start == theirs, theirs.Absent() && !p.theirs[l.twin].Absent():
		return merge{version: l.version}
	case l.unreachable:
		return conflict("its submodule is not checked out: run git submodule update --init --recursive")
	case name != last && l.Absent():
		return conflict("the run renamed it to %q, and you no longer have it", last)
	case name != last && e.to != last:
		return conflict("you renamed %q to this, and the run renamed it to %q", name, last)
	case e.from != name && theirs.Absent():
		return conflict("you renamed %q to this, and the run deleted it", name)
	case theirs.Absent() && !l.Absent() && renamedTo == "":
		if mayBeMove := p.omitted.mayBeMove(l.size); mayBeMove != "" {
			return conflict("%s; its files are in %s", mayBeMove, p.work.Workspace.Root())
		}
	}
	merged := p.merge(ctx, start, l.version, theirs, l.opaque || p.paths[e.to].opaque)
	if p.seesNoChange(e.from, merged.version) {
		merged.version = l.version
	}
	if (merged.version != l.version || e.from != e.to) && p.losesPart(ctx, e.from) {
		return conflict("your git filter leaves out a part of it, which would be lost")
	}
	return merged
}

// findObstacles turns each new file that has no room into a conflict.
func (p *plan) findObstacles() {
	leaving := map[string]bool{}
	for _, e := range p.edits {
		leaving[e.from] = leaving[e.from] || !p.paths[e.from].Absent() && (e.Absent() || e.from != e.to)
	}
	for i, e := range p.edits {
		if p.paths[e.from].Absent() && !e.Absent() {
			if obstacle := p.tree.obstacle(e.to, func(name string) bool { return leaving[name] }); obstacle != "" {
				p.edits[i].merge = merge{conflict: obstacle}
			}
		}
	}
}

// writes are the edits that change a file, in an order in which each makes room for the next.
func (p *plan) writes() []edit {
	rank := func(e edit) int { return slices.Index([]bool{e.Absent(), e.from != e.to, true}, true) }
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
			now := applied{Mode: v.Mode, ID: v.ID, Run: p.work.Created}
			if recorded && old.version() == v && start == v {
				now = old
			} else if e.marked {
				ours := p.paths[e.from]
				now.Marked = &marked{Start: [2]string{start.Mode, start.ID}, Ours: [2]string{ours.Mode, ours.ID}}
			}
			now.TakenBack = e.skipped == reasonTakenBack
			after[name] = now
		}
	}
	return after
}

// sniffBytes is how far git looks for the NUL that makes a file binary.
const sniffBytes = 8000

func isBinary(content string) bool {
	return strings.Contains(content[:min(len(content), sniffBytes)], "\x00")
}

// A merge is the outcome for one path.
type merge struct {
	version         // what the work tree is to hold
	conflict string // why the two sides do not go together
	marked   bool   // version holds both, between conflict markers
}

// merge joins the user's change of base with the run's. An opaque file is never merged by lines.
func (s *scratch) merge(ctx context.Context, base, ours, theirs version, opaque bool) merge {
	switch {
	case ours == theirs, base == theirs:
		return merge{version: ours}
	case ours == base:
		return merge{version: theirs}
	case ours.Absent():
		return merge{version: ours, conflict: "the run changed it, and you no longer have it"}
	case theirs.Absent():
		return merge{version: ours, conflict: "you changed it, and the run deleted it"}
	case !ours.Regular() || !theirs.Regular() || base.Mode == gitcmd.ModeSymlink:
		return merge{version: ours, conflict: "you both changed it, and it is or was a symbolic link"}
	}
	mode := ours.Mode
	if mode == base.Mode || base.Absent() && theirs.Mode == gitcmd.ModeExecutable {
		mode = theirs.Mode
	}
	switch {
	case ours.ID == theirs.ID, base.ID == theirs.ID:
		return merge{version: version{Mode: mode, ID: ours.ID}}
	case ours.ID == base.ID:
		return merge{version: version{Mode: mode, ID: theirs.ID}}
	}
	return s.mergeLines(ctx, mode, base, ours, theirs, opaque)
}

func (s *scratch) mergeLines(ctx context.Context, mode string, base, ours, theirs version, opaque bool) merge {
	for name, v := range map[string]version{"yours": ours, "base": base, "run": theirs} {
		content := s.blob(ctx, v)
		if opaque || isBinary(content) {
			return merge{version: ours, conflict: "you and the run have different versions, and it is not text"}
		}
		s.Fail(os.WriteFile(s.path(name), []byte(content), 0o600))
	}
	merged := merge{version: version{Mode: mode}}
	_, err := s.Git.Run(ctx, "merge-file", "yours", "base", "run")
	// Its status counts the conflicts, up to 127.
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() > 0 && exit.ExitCode() < 128 {
		merged.marked, merged.conflict = true, "you and the run changed the same lines"
		if base.Absent() {
			merged.conflict = "the run added it, and you have another file of that name"
		}
	} else {
		s.Fail(err)
	}
	merged.ID = s.Line(ctx, "hash-object", "-w", "--no-filters", "yours")
	return merged
}

// includes reports whether ours has the change from one version to the other already.
func (s *scratch) includes(ctx context.Context, ours, from, to version, opaque bool) bool {
	return s.merge(ctx, from, ours, to, opaque) == merge{version: ours}
}
