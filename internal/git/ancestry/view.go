package ancestry

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock-run/paddock/internal/git/gitcmd"
)

const (
	// MaxDistance bounds the commits that come unasked, for the sake of one tag or of the default branch.
	MaxDistance = 10_000
	// maxDetour bounds the steps from a tag back to where a branch forked that was merged after it.
	maxDetour = 1000
	unlimited = math.MaxInt32 - 1 // git counts in 32 bits
)

// A View is the history that a sandbox sees.
type View struct {
	Base    string
	Named   []string // the commits of the refs that the caller asked for
	Shallow string   // the content of git's shallow file
	Refs    []Ref
	Default string // the name of the default branch below origin, if it is among Refs

	TooFar []string // the tags and branches that would have brought too much history

	// What spares the next view a search.
	Nearest [len(tagKinds)]string // the commit of the nearest tag of each kind
	TagsSum [sha256.Size]byte
}

// Roots returns the commits from which all of the view is reached. The zero view has none.
func (v View) Roots() []string {
	return slices.DeleteFunc(append([]string{v.Base}, v.Named...), func(id string) bool { return id == "" })
}

// A Query says what view is wanted.
type Query struct {
	Base  string
	Depth int // with 1, nothing brings history
	Refs  Refs
	Cut   []string // the source's own shallow commits
	// Earlier finds the pack that was made for one of the base's recent ancestors, or returns nil.
	Earlier func(recent []string) *Packed
}

// A chooser opens commits, which is to show their parents. Git cannot show only some of a commit's parents.
type chooser struct {
	gitcmd.Series
	Query
	objects *gitcmd.Batch
	earlier Packed
	gained  Graph // what the base has beyond the earlier one
	open    Graph
	known   Graph // the true parents of every commit that was read
	view    View
}

// Choose makes a view, which is the same whatever q.Earlier finds.
// g is a scratch repository that borrows the source's objects, and objects is its cat-file --batch.
// The second result is the pack on which that of the view may be built, or nil. A failure is left in g.
func Choose(ctx context.Context, g gitcmd.Series, objects *gitcmd.Batch, q Query) (View, *Packed) {
	q.Depth = min(q.Depth, unlimited)
	c := &chooser{Series: g, Query: q, objects: objects, open: Graph{}, known: Graph{}, view: View{Base: q.Base}}
	g.Fail(gitcmd.WriteFile(g.Git.GitDir(), "shallow", lines(q.Cut)))
	recent := []string{q.Base}
	if q.Depth > 1 { // git would read the parents, which a damaged source may lack
		recent = strings.Fields(g.Run(ctx, "rev-list", "--first-parent", "--max-count="+strconv.Itoa(q.Depth), q.Base))
	}
	if earlier := q.Earlier(recent); earlier != nil {
		c.earlier, c.gained = *earlier, Graph{}
		if earlier.Base != q.Base {
			c.gained = revList(ctx, g, []string{q.Base, "^" + earlier.Base})
		}
	}
	c.openNewest(ctx, q.Base)
	for _, ref := range q.Refs.Named {
		c.view.Named = append(c.view.Named, ref.Commit)
		c.openNewest(ctx, ref.Commit)
		if fork := c.mergeBase(ctx, ref.Commit); fork != "" {
			c.openSince(ctx, ref.Commit, fork, unlimited)
			c.openSince(ctx, q.Base, fork, unlimited)
		}
	}
	branches := c.placeDefault(ctx)
	c.reachTags(ctx)
	shown := c.cut()
	ancestors := shown.reach(q.Base)
	misleading := c.misleadingTags(shown)
	c.add(q.Refs.Named, func(Ref) bool { return true })
	c.add(branches, func(ref Ref) bool { return ancestors[ref.Commit] })
	c.add(q.Refs.Tags, func(ref Ref) bool { return ancestors[ref.Commit] && !misleading[ref] })
	for _, ref := range branches {
		if name, ok := strings.CutPrefix(ref.Name, origin); ok && ancestors[ref.Commit] {
			c.view.Default = name
		}
	}
	if !c.mayBuildOnEarlier(shown) {
		return c.view, nil
	}
	return c.view, &c.earlier
}

// add gives the view those of refs that are wanted, unless it has the name already.
func (c *chooser) add(refs []Ref, wanted func(Ref) bool) {
	taken := map[string]bool{}
	for _, ref := range c.view.Refs {
		taken[ref.Name] = true
	}
	for _, ref := range refs {
		if !taken[ref.Name] && wanted(ref) {
			taken[ref.Name], c.view.Refs = true, append(c.view.Refs, ref)
		}
	}
}

func (c *chooser) openAll(commits Graph) {
	maps.Copy(c.open, commits)
	maps.Copy(c.known, commits)
}

// openNewest makes git log agree with the source's for Depth commits, with and without --first-parent.
func (c *chooser) openNewest(ctx context.Context, tip string) {
	if count := "--max-count=" + strconv.Itoa(c.Depth-1); c.Depth > 1 {
		c.openAll(revList(ctx, c.Series, []string{tip}, count))
		c.openAll(revList(ctx, c.Series, []string{tip}, count, "--first-parent"))
	}
}

// openSince makes the range ancestor..tip what it is in the source, unless it has more commits than limit.
func (c *chooser) openSince(ctx context.Context, tip, ancestor string, limit int) (fits bool) {
	if c.Depth == 1 || tip == ancestor {
		return true
	}
	since := c.recall(tip, ancestor)
	if since == nil {
		since = revList(ctx, c.Series, []string{tip, "^" + ancestor}, "--max-count="+strconv.Itoa(limit+1))
	}
	if len(since) > limit {
		return false
	}
	c.openAll(since)
	// A branch in the range may have forked before ancestor. Git counts that fork as new unless it can get there from ancestor.
	forks := since.boundary()
	delete(forks, ancestor)
	s := search{child: map[string]string{ancestor: ""}, wanted: maps.Clone(forks)}
	s.spread(unlimited, func([]string) Graph { return c.open })
	s.spread(maxDetour, c.read)
	var way []string
	for fork := range forks {
		for commit := s.child[fork]; commit != ""; commit = s.child[commit] {
			way = append(way, commit)
		}
	}
	c.read(way)
	for _, commit := range way {
		c.open[commit] = c.known[commit]
	}
	// Where the way is too long, the branch starts from nothing instead.
	for commit, parents := range since {
		if len(parents) == 1 && s.wanted[parents[0]] {
			delete(c.open, commit)
		}
	}
	return true
}

// recall returns the range from a tag to the base if the earlier view had all of its own, which git would walk far to find again.
func (c *chooser) recall(tip, ancestor string) Graph {
	if tip != c.Base || !slices.Contains(c.earlier.Nearest[:], ancestor) {
		return nil
	}
	since, behind := maps.Clone(c.gained), c.earlier.Commits.reach(ancestor)
	for commit := range c.earlier.Commits.reach(c.earlier.Base) {
		if parents := c.earlier.Commits[commit]; !behind[commit] {
			if since[commit] = parents; len(parents) == 0 { // it may have been cut there
				return nil
			}
		}
	}
	return since
}

// read makes the parents of these commits known.
func (c *chooser) read(commits []string) Graph {
	var unread []string
	for _, commit := range commits {
		if _, ok := c.known[commit]; !ok && c.Err() == nil {
			c.known[commit], unread = nil, append(unread, commit)
		}
	}
	c.Fail(c.objects.Objects(unread, func(i int, content string) {
		if !slices.Contains(c.Cut, unread[i]) {
			c.known[unread[i]] = headers(content, "parent")
		}
	}))
	return c.known
}

// headers returns the object ids that a commit or a tag has in the headers of one name.
func headers(object, name string) (ids []string) {
	head, _, _ := strings.Cut(object, "\n\n")
	for line := range strings.SplitSeq(head, "\n") {
		if id, ok := strings.CutPrefix(line, name+" "); ok && gitcmd.IsObjectID(id) {
			ids = append(ids, id)
		}
	}
	return ids
}

// mergeBase returns "" if the base has nothing in common with commit.
func (c *chooser) mergeBase(ctx context.Context, commit string) string {
	if commit == c.Base {
		return commit
	}
	fork, err := c.Git.Line(ctx, "merge-base", c.Base, commit)
	if !foundNone(err) && c.Depth > 1 {
		c.Fail(err)
	}
	return fork
}

// placeDefault returns the default branch at its merge base with the base, where it shows nothing new.
func (c *chooser) placeDefault(ctx context.Context) (placed []Ref) {
	forks := map[string]string{}
	for _, ref := range c.Refs.Default {
		fork, done := forks[ref.Commit]
		if !done {
			fork = c.mergeBase(ctx, ref.Commit)
			if fork != "" && !c.openSince(ctx, c.Base, fork, max(MaxDistance, c.Depth)) {
				fork, c.view.TooFar = "", append(c.view.TooFar, ref.Name)
			}
			forks[ref.Commit] = fork
		}
		if fork != "" {
			placed = append(placed, Ref{ref.Name, fork, fork})
		}
	}
	return placed
}

// cut ends the history at each commit that has a parent which is not shown, and returns what git will see.
func (c *chooser) cut() Graph {
	commits := c.open.reach(c.view.Roots()...)
	sorted, shown := slices.Sorted(maps.Keys(commits)), Graph{}
	c.read(sorted)
	var shallow []string
	for _, commit := range sorted {
		shown[commit] = c.known[commit]
		if slices.Contains(c.Cut, commit) || slices.ContainsFunc(c.known[commit], func(parent string) bool { return !commits[parent] }) {
			shown[commit], shallow = nil, append(shallow, commit)
		}
	}
	c.view.Shallow = lines(shallow)
	return shown
}

// mayBuildOnEarlier reports whether the earlier pack holds only what this view may show. That includes a few
// ancestors that have dropped out of it, unless the depth is so small that it may be meant to hide them.
func (c *chooser) mayBuildOnEarlier(shown Graph) bool {
	spare := 0
	if c.Depth >= DefaultDepth {
		spare = max(c.Depth, len(shown)) / 2
	}
	for commit := range c.earlier.Commits {
		if _, ok := shown[commit]; !ok {
			spare--
		}
	}
	tagged := map[string]bool{}
	for _, ref := range slices.Concat(c.Refs.Tags, c.Refs.Named) {
		tagged[ref.ID] = true
	}
	return c.earlier.Base != "" && spare >= 0 &&
		!slices.ContainsFunc(c.earlier.Tags, func(id string) bool { return !tagged[id] }) &&
		!slices.ContainsFunc(c.earlier.Roots(), func(commit string) bool { _, ok := shown[commit]; return !ok })
}

// DefaultDepth is the depth for a caller who gives none.
const DefaultDepth = 50

// Sum tells one set of refs from another.
func Sum(refs ...[]Ref) [sha256.Size]byte { return sha256.Sum256(fmt.Append(nil, refs)) }
