// Package ancestry chooses what a sandbox sees of a repository's history, and packs it.
//
// [ReadRefs] asks the source for the refs that may come, [Choose] turns them and the base into a [View], and
// [Pack] writes the view's objects. Only ReadRefs and [Named] run git with the source's configuration.
package ancestry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path"
	"slices"
	"strings"

	"github.com/paddock-run/paddock/internal/fsutil"
	"github.com/paddock-run/paddock/internal/git/gitcmd"
)

const (
	heads   = "refs/heads/"
	tags    = "refs/tags/"
	remotes = "refs/remotes/"
	origin  = remotes + "origin/"
)

// A Ref is a full name and what it points at. ID and Commit differ for an annotated tag.
type Ref struct{ Name, ID, Commit string }

// Refs are those of a source that a view may have, under the names that they get there.
type Refs struct {
	Tags    []Ref
	Default []Ref // the default branch, local and remote, at the source's tips
	Named   []Ref // those that the caller asked for
}

// ReadRefs reads the source's tags and its default branch.
func ReadRefs(ctx context.Context, source gitcmd.Git) (refs Refs, err error) {
	if refs.Default, err = defaultBranch(ctx, source); err != nil {
		return Refs{}, err
	}
	out, err := source.Run(ctx, "show-ref", "--dereference", "--tags")
	if err != nil && !foundNone(err) {
		return Refs{}, err
	}
	for line := range strings.Lines(out) {
		id, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if strings.HasSuffix(name, "^{}") { // it follows its tag
			refs.Tags[len(refs.Tags)-1].Commit = id
		} else {
			refs.Tags = append(refs.Tags, Ref{name, id, id})
		}
	}
	return refs, nil
}

// foundNone reports whether git ended with the status by which it says that there is no answer.
func foundNone(err error) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && exit.ExitCode() == 1
}

// defaultBranch is the one that a remote's HEAD names, or else one with a usual name, or else the current one.
func defaultBranch(ctx context.Context, source gitcmd.Git) ([]Ref, error) {
	out, err := source.Run(ctx, "for-each-ref", "--format=%(refname) %(objectname) %(symref) %(HEAD)", heads, remotes)
	if err != nil {
		return nil, err
	}
	type candidate struct{ remote, name string }
	var declared, current []candidate
	tips := map[string]string{}
	for line := range strings.Lines(out) {
		fields := strings.SplitN(line, " ", 4)
		name, remote := fields[0], path.Dir(fields[0])+"/"
		tips[name] = fields[1]
		if branch, ok := strings.CutPrefix(fields[2], remote); ok && path.Base(name) == "HEAD" && remote == origin {
			declared = slices.Insert(declared, 0, candidate{remote, branch})
		} else if ok && path.Base(name) == "HEAD" {
			declared = append(declared, candidate{remote, branch})
		} else if fields[3] == "*\n" {
			current = []candidate{{origin, strings.TrimPrefix(name, heads)}}
		}
	}
	for _, c := range slices.Concat(declared, []candidate{{origin, "main"}, {origin, "master"}, {origin, "trunk"}}, current) {
		local, remote := tips[heads+c.name], tips[c.remote+c.name]
		if local, remote = cmp.Or(local, remote), cmp.Or(remote, local); local != "" {
			return offBranch([]Ref{{heads + c.name, local, local}, {origin + c.name, remote, remote}}), nil
		}
	}
	return nil, nil
}

// offBranch moves below origin the branches whose names git could not keep beside the sandbox's own.
func offBranch(refs []Ref) []Ref {
	for i, ref := range refs {
		if fsutil.Within(ref.Name, gitcmd.Branch) {
			refs[i].Name = origin + strings.TrimPrefix(ref.Name, heads)
		}
	}
	return refs
}

// Named finds the refs that the caller asked for. A branch that only origin has comes as a local one too.
func Named(ctx context.Context, source gitcmd.Git, names []string) (refs []Ref, err error) {
	ask := func(args ...string) string {
		out, _ := source.Line(ctx, append([]string{"rev-parse", "--verify", "--quiet"}, args...)...) // no answer is reported below
		return out
	}
	for _, name := range names {
		var found []string
		if full := ask("--symbolic-full-name", "--end-of-options", name); full != "" {
			found = []string{full}
		} else if ask("--end-of-options", name) == "" && ask("--symbolic-full-name", origin+name) == origin+name {
			found = []string{origin + name, heads + name}
		}
		if len(found) == 0 || !strings.HasPrefix(found[0], "refs/") || found[0] == "refs/stash" {
			return nil, cmp.Or(context.Cause(ctx), fmt.Errorf("--ref %q does not name one branch or tag: fetch it, or give its full name, as in refs/heads/NAME", name))
		}
		id, commit := ask(found[0]), ask(found[0]+"^{commit}")
		if id == "" || commit == "" {
			return nil, cmp.Or(context.Cause(ctx), fmt.Errorf("--ref %q leads to no commit: leave it out", name))
		}
		for _, full := range found {
			refs = append(refs, Ref{full, id, commit})
		}
	}
	return offBranch(refs), nil
}
