package apply

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/fsutil"
	"github.com/paddock-run/paddock/internal/git/gitcmd"
)

// findRenames pairs files that went with files that came, as `git merge` does. It returns the new path by the old.
func (s *scratch) findRenames(ctx context.Context, went, came files) map[string]string {
	renames := map[string]string{}
	if len(went) == 0 || len(came) == 0 {
		return renames
	}
	before, after := s.writeTree(ctx, went), s.writeTree(ctx, came)
	// With no index, git cannot read the run's attributes.
	out := s.With("GIT_INDEX_FILE="+s.path("no-index")).Run(ctx,
		"diff-tree", "-r", "-z", "--name-status", "--find-renames", "--no-rename-empty", "-l7000", "--diff-filter=R", before, after)
	for found := range slices.Chunk(gitcmd.Records(out), 3) { // score, old, new
		renames[found[1]] = found[2]
	}
	return renames
}

// wentAndCame returns, of the named files, those that only before has and those that only after has.
func wentAndCame(names []string, before, after files) (went, came files) {
	went, came = files{}, files{}
	for _, name := range names {
		if old, now := before[name], after[name]; now.Absent() && !old.Absent() {
			went[name] = old
		} else if old.Absent() && !now.Absent() {
			came[name] = now
		}
	}
	return went, came
}

// runRenames returns the renames from the starting point to the run's version.
func (p *plan) runRenames(ctx context.Context) map[string]string {
	went, came := wentAndCame(p.touched, p.start, p.theirs)
	respelled := map[string]string{}
	for name := range went {
		// However unlike they are, deleting the one would take the other.
		if twin := p.paths[name].twin; !came[twin].Absent() {
			respelled[name] = twin
			delete(went, name)
			delete(came, twin)
		}
	}
	maps.Copy(respelled, p.findRenames(ctx, went, came))
	return respelled
}

// userRenames returns where the user has moved files that the run touched, whether or not git has been told.
func (p *plan) userRenames(ctx context.Context) map[string]string {
	missing := slices.DeleteFunc(slices.Clone(p.touched), func(name string) bool {
		return p.start[name].Absent() || !p.paths[name].Absent() || p.paths[name].unreachable
	})
	all := map[string]string{}
	for dir := range p.byRepository(missing) {
		maps.Copy(all, p.userRenamesIn(ctx, dir, missing))
	}
	return all
}

func (p *plan) userRenamesIn(ctx context.Context, dir string, missing []string) map[string]string {
	present := p.list(ctx, dir)
	for _, name := range p.touched { // these may be ignored, or outside a sparse checkout
		present[name] = !p.paths[name].Absent()
	}
	// Every file that went takes part, or one of the run's could be paired with another's new name.
	went, came, sought := files{}, files{}, files{}
	for _, name := range slices.Concat(sortedNames(p.base), p.touched) {
		if v := p.version(p.start, name); !present[name] && !v.Absent() && p.submoduleOf(name) == dir {
			went[name] = v
		}
	}
	for _, name := range missing {
		sought[name] = p.start[name]
	}
	var largest int64
	for _, size := range p.sizes(ctx, sought, func(name string) bool { return p.paths[name].filter == lfs }) {
		largest = max(largest, size)
	}
	var candidates []string
	for name, there := range present {
		if there && p.version(p.start, name).Absent() && p.submoduleOf(name) == dir && p.mayBeRenamed(name, largest) {
			candidates = append(candidates, name)
		}
	}
	p.read(ctx, candidates)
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

// largeFile is half of what a diff holds of one file. Git takes no smaller file for the source of one that is too large.
const largeFile = 50 << 20

// omissions are the paths that a diff lacks, with the reason for each. What the run made of them is not known.
type omissions map[string]string

func omissionsOf(changes *event.Changes) omissions {
	all := omissions{}
	if changes == nil { // a diff that was made late has no list
		return all
	}
	for _, left := range changes.LeftOut {
		all[strings.TrimSuffix(left.Path, "/")] = left.Reason
	}
	return all
}

func (o omissions) covers(name string) bool { return fsutil.WithinSet(name, o) }

// mayBeMove says why the deletion of a file of this size may be half of a move, or returns "".
// Only a path that is left out for its size raises a doubt.
func (o omissions) mayBeMove(size int64) string {
	for _, name := range sortedNames(o) {
		if reason := o[name]; strings.HasPrefix(reason, "beyond the limit") || strings.HasPrefix(reason, "larger than") && size > largeFile {
			return fmt.Sprintf("the run may have moved it to %q, which the diff lacks: %s", name, reason)
		}
	}
	return ""
}

// Stat writes a patch's diffstat and its renames, in which git quotes every byte of a name that is not printable ASCII.
func Stat(ctx context.Context, patch io.Reader, w io.Writer) error {
	buffered := bufio.NewReader(patch)
	if _, err := buffered.Peek(1); errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return err
	}
	var renames renameList // git's own --summary does not quote names
	if err := gitcmd.Isolated(os.DevNull, "/").Stream(ctx, io.TeeReader(buffered, &renames), w, "apply", "--stat", "--whitespace=nowarn"); err != nil {
		return err
	}
	_, err := w.Write(renames.text)
	return err
}

// A renameList gathers the rename headers of a patch. No line of a file's content can start as they do.
type renameList struct{ line, text []byte }

func (r *renameList) Write(p []byte) (int, error) {
	const maxHeader = 16 << 10 // the longest path, quoted
	for part := range bytes.Lines(p) {
		r.line = append(r.line, part[:min(len(part), maxHeader-len(r.line))]...)
		if part[len(part)-1] != '\n' {
			break
		}
		if from, ok := bytes.CutPrefix(r.line, []byte("rename from ")); ok {
			r.text = append(append(r.text, " rename "...), bytes.TrimSuffix(from, []byte("\n"))...)
		} else if to, ok := bytes.CutPrefix(r.line, []byte("rename to ")); ok {
			r.text = append(append(r.text, " => "...), to...)
		}
		r.line = r.line[:0]
	}
	return len(p), nil
}
