package ancestry

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/paddock-run/paddock/internal/git/gitcmd"
)

// A Graph gives the parents of some commits.
type Graph map[string][]string

// revList returns the commits that git rev-list finds for these arguments, with their parents.
func revList(ctx context.Context, g gitcmd.Series, stdin []string, args ...string) Graph {
	found := Graph{}
	for line := range strings.Lines(g.Feed(ctx, lines(stdin), append([]string{"rev-list", "--parents", "--stdin"}, args...)...)) {
		ids := strings.Fields(line)
		found[ids[0]] = ids[1:]
	}
	return found
}

func lines(each []string) string { return strings.Join(append(slices.Clip(each), ""), "\n") }

// reach returns the tips and every commit that the graph leads to from them.
func (g Graph) reach(tips ...string) map[string]bool {
	seen := map[string]bool{}
	for todo := slices.Clone(tips); len(todo) > 0; {
		commit := todo[len(todo)-1]
		if todo = todo[:len(todo)-1]; !seen[commit] {
			seen[commit], todo = true, append(todo, g[commit]...)
		}
	}
	return seen
}

// boundary returns the parents that are not in the graph themselves.
func (g Graph) boundary() map[string]bool {
	outside := map[string]bool{}
	for _, parents := range g {
		for _, parent := range parents {
			if _, inside := g[parent]; !inside {
				outside[parent] = true
			}
		}
	}
	return outside
}

// A search goes from one commit to its ancestors, breadth first, and remembers the way.
type search struct {
	child  map[string]string // from which each commit was first reached
	wanted map[string]bool   // those not reached yet
}

// spread goes on from all that is reached so far, for at most so many steps. parents answers for a whole step at once.
func (s *search) spread(steps int, parents func(commits []string) Graph) {
	for level := slices.Sorted(maps.Keys(s.child)); len(level) > 0 && len(s.wanted) > 0 && steps > 0; steps-- {
		var next []string
		known := parents(level)
		for _, commit := range level {
			for _, parent := range known[commit] {
				if _, seen := s.child[parent]; !seen {
					s.child[parent], next = commit, append(next, parent)
					delete(s.wanted, parent)
				}
			}
		}
		level = next
	}
}
