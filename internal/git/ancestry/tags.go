package ancestry

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/paddock-run/paddock/internal/git/gitcmd"
)

// tagKinds are the tags that count for git describe: with --tags, without it, and as tools that want a version call it.
var tagKinds = [...]func(Ref) bool{
	func(Ref) bool { return true },
	func(tag Ref) bool { return tag.ID != tag.Commit },
	func(tag Ref) bool { return strings.ContainsAny(tag.Name, "0123456789") },
}

// tagged returns, for each commit that has a tag of the kind, one of them.
func (c *chooser) tagged(kind int) map[string]Ref {
	commits := map[string]Ref{}
	for _, tag := range c.Refs.Tags {
		if tagKinds[kind](tag) {
			commits[tag.Commit] = tag
		}
	}
	return commits
}

// reachTags opens the history back to the nearest tag of each kind.
func (c *chooser) reachTags(ctx context.Context) {
	if c.Depth == 1 || len(c.Refs.Tags) == 0 {
		return
	}
	c.view.TagsSum = Sum(c.Refs.Tags)
	unchanged := c.earlier.TagsSum == c.view.TagsSum && !slices.ContainsFunc(c.Refs.Tags, func(tag Ref) bool { _, ok := c.gained[tag.Commit]; return ok })
	for kind := range tagKinds {
		tagged, nearest := c.tagged(kind), &c.view.Nearest[kind]
		if _, alike := tagged[c.view.Nearest[0]]; alike || kind > 0 && c.view.Nearest[0] == "" {
			*nearest = c.view.Nearest[0]
		} else if unchanged {
			*nearest = c.earlier.Nearest[kind]
		} else {
			*nearest = c.describe(ctx, tagged)
		}
		if *nearest != "" && !slices.Contains(c.view.Nearest[:kind], *nearest) && !c.openSince(ctx, c.Base, *nearest, max(MaxDistance, c.Depth)) {
			c.view.TooFar = append(c.view.TooFar, tagged[*nearest].Name)
		}
	}
}

// describe returns the commit among these that git finds nearest to the base, or "".
func (c *chooser) describe(ctx context.Context, tagged map[string]Ref) string {
	if len(tagged) == 0 {
		return ""
	}
	// Named for their commits, since git would answer with the name inside a tag, which need not be its ref's.
	var packed strings.Builder
	for _, commit := range slices.Sorted(maps.Keys(tagged)) {
		packed.WriteString(commit + " " + tags + "at-" + commit + "\n")
	}
	c.Fail(gitcmd.WriteFile(c.Git.GitDir(), "packed-refs", packed.String()))
	if commit, ok := strings.CutPrefix(c.Line(ctx, "describe", "--tags", "--always", "--abbrev=4", c.Base), "at-"); ok {
		return commit[:len(c.Base)]
	}
	return ""
}

// misleadingTags returns those that git would take for nearer than the nearest, because it does not see all that they lack.
// An old release's fix that was merged into a newer release has such a tag.
func (c *chooser) misleadingTags(shown Graph) map[Ref]bool {
	misleading, ancestors := map[Ref]bool{}, shown.reach(c.Base)
	for kind, nearest := range c.view.Nearest {
		if !ancestors[nearest] || c.view.Shallow == "" {
			continue
		}
		behind := shown.reach(nearest)
		for _, tag := range c.Refs.Tags {
			if tagKinds[kind](tag) && ancestors[tag.Commit] && !behind[tag.Commit] && len(shown.reach(tag.Commit)) >= len(behind) {
				misleading[tag] = true
			}
		}
	}
	return misleading
}
