package ancestry

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/paddock-run/paddock/internal/errs/panics"
	"github.com/paddock-run/paddock/internal/git/gitcmd"
)

const (
	// Git compresses a pack on one core, so a large one is made in parts, of at least this many objects.
	// There are no more parts than cores, since each git first indexes the source's packs, which takes as long as a small part.
	partSize = 500
	maxParts = 16
	// With no more than this, the work is over before anyone would read of it.
	fewCommits, fewObjects = 200, 2000
	// maxPacks ends a chain of packs that are each built on the one before, since git looks through them all.
	maxPacks = 64
)

// Packed is a view and what its packs hold, which may be more.
type Packed struct {
	View
	Commits Graph    // with the parents that are held too
	Tags    []string // annotated ones, by id
	Partial bool     // the source lacked some trees or files, as a partial clone does

	dir string
}

// At returns p as found in the object directory dir, to build on.
func (p Packed) At(dir string) *Packed {
	p.dir = dir
	return &p
}

// Pack fills the object directory dir with the view's objects. It links the packs of earlier, which may be nil, and adds
// only what they lack, so neither directory needs the other. g and objects are as for [Choose], and a failure is left in g.
// progress hears only of work that may take a while.
func Pack(ctx context.Context, g gitcmd.Series, objects *gitcmd.Batch, view View, earlier *Packed, dir string, progress func(string)) Packed {
	dir = filepath.Join(dir, "pack")
	g.Fail(errors.Join(os.MkdirAll(dir, 0o755), gitcmd.WriteFile(g.Git.GitDir(), "shallow", view.Shallow)))
	p := Packed{View: view, Commits: Graph{}}
	if earlier != nil && linkPacks(filepath.Join(earlier.dir, "pack"), dir) {
		p.Commits, p.Tags, p.Partial = maps.Clone(earlier.Commits), slices.Clone(earlier.Tags), earlier.Partial
	}
	commits, trees := p.addCommits(ctx, g)
	count := len(commits)
	if count > fewCommits {
		progress(fmt.Sprintf("reading %d commits of history", count))
	}
	list := slices.Concat(commits, p.addTags(g, objects), p.listTrees(ctx, g, trees))
	if g.Err() == nil {
		g.Fail(packParts(ctx, g.Git, list, dir, func(percent int) { progress(fmt.Sprintf("packing %d commits of history: %d%%", count, percent)) }))
	}
	if p.Partial { // so that git expects objects to be missing
		packs, _ := filepath.Glob(filepath.Join(globEscape.Replace(dir), "*.pack")) // the pattern is sound
		for _, pack := range packs {
			g.Fail(os.WriteFile(strings.TrimSuffix(pack, ".pack")+".promisor", nil, 0o600))
		}
	}
	return p
}

var globEscape = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// linkPacks links all or nothing.
func linkPacks(from, to string) bool {
	files, err := os.ReadDir(from)
	files = slices.DeleteFunc(files, func(file os.DirEntry) bool { return !slices.Contains([]string{".pack", ".idx"}, path.Ext(file.Name())) })
	if err != nil || len(files) >= 2*maxPacks {
		return false
	}
	for i, file := range files {
		if os.Link(filepath.Join(from, file.Name()), filepath.Join(to, file.Name())) != nil {
			for _, linked := range files[:i] {
				_ = os.Remove(filepath.Join(to, linked.Name())) // one that stays holds nothing that the view may not show
			}
			return false
		}
	}
	return true
}

// addCommits returns the view's commits that are not held yet, newest first, and their trees.
// The trees of their parents that are held come last, each after a ^.
func (p *Packed) addCommits(ctx context.Context, g gitcmd.Series) (commits, trees []string) {
	treeOf, shown := map[string]string{}, Graph{}
	// A resume may come after a ref was deleted and its objects were collected.
	for line := range strings.Lines(g.Feed(ctx, lines(p.Roots()), "rev-list", "--ignore-missing", "--stdin", "--format=%T %H %P")) {
		if ids := strings.Fields(line); ids[0] != "commit" {
			treeOf[ids[1]], shown[ids[1]] = ids[0], ids[2:]
			if _, held := p.Commits[ids[1]]; !held {
				commits, trees = append(commits, ids[1]), append(trees, ids[0])
			}
		}
	}
	for _, commit := range commits {
		for _, parent := range shown[commit] {
			if _, held := p.Commits[parent]; held {
				trees = append(trees, "^"+treeOf[parent])
			}
		}
	}
	maps.Copy(p.Commits, shown)
	return commits, trees
}

// addTags returns the view's tag objects that are not held yet. A tag may point at another.
func (p *Packed) addTags(g gitcmd.Series, objects *gitcmd.Batch) (added []string) {
	for _, ref := range p.Refs {
		if ref.ID == ref.Commit || slices.Contains(p.Tags, ref.ID) {
			continue
		}
		p.Tags = append(p.Tags, ref.ID)
		for next := []string{ref.ID}; len(next) == 1 && next[0] != ref.Commit && g.Err() == nil; {
			err := objects.Objects(next, func(_ int, tag string) { added, next = append(added, next[0]), headers(tag, "object") })
			if errors.Is(err, gitcmd.ErrMissing) { // as for a commit
				break
			}
			g.Fail(err)
		}
	}
	return added
}

// listTrees returns the objects in these trees that the source has, each with its path.
func (p *Packed) listTrees(ctx context.Context, g gitcmd.Series, trees []string) (list []string) {
	var present []string
	answers := g.Feed(ctx, strings.ReplaceAll(lines(trees), "^", ""), "cat-file", "--batch-check=%(objecttype)", "--buffer")
	for i, answer := range slices.Collect(strings.Lines(answers)) {
		if answer == "tree\n" {
			present = append(present, trees[i])
		}
	}
	p.Partial = p.Partial || len(present) < len(trees)
	for line := range strings.Lines(g.Feed(ctx, lines(present), "rev-list", "--objects", "--missing=print", "--stdin")) {
		if line[0] == '?' {
			p.Partial = true
		} else {
			list = append(list, line[:len(line)-1])
		}
	}
	return list
}

// packParts keeps files of one name in one part, since a delta is reused only if its base is in the same pack.
func packParts(ctx context.Context, g gitcmd.Git, list []string, dir string, progress func(percent int)) error {
	parts := make([][]string, min(len(list)/partSize+1, runtime.GOMAXPROCS(0), maxParts))
	for _, object := range list {
		id, name, _ := strings.Cut(object, " ")
		i := int(crc32.ChecksumIEEE([]byte(path.Base(name)))>>1) % len(parts)
		// Git only sorts by the name. It would read the end of a long one as another object to pack.
		parts[i] = append(parts[i], fmt.Sprintf("%s %08x", id, crc32.ChecksumIEEE([]byte(name))))
	}
	if len(list) <= fewObjects {
		progress = func(int) {}
	}
	progress(0)
	var mu sync.Mutex
	done := 0
	group, ctx := errgroup.WithContext(ctx)
	g = g.Set("core.fsync=pack,pack-metadata", "pack.compression=1", "pack.threads=1", "core.bigFileThreshold=16m")
	for _, part := range slices.DeleteFunc(parts, func(part []string) bool { return len(part) == 0 }) {
		group.Go(panics.Guard(func() error {
			// Trying only the neighbouring versions of a file costs no more than compressing it whole, and makes a third of the bytes.
			if _, err := g.Feed(ctx, lines(part), "pack-objects", "--quiet", "--window=2", "--delta-base-offset", filepath.Join(dir, "pack")); err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			done += len(part)
			progress(100 * done / len(list))
			return nil
		}))
	}
	return group.Wait()
}
