package history

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/paddock-run/paddock/internal/fsutil/safefs"
	"github.com/paddock-run/paddock/internal/git/worktree"
	"github.com/paddock-run/paddock/internal/state/treecache"
)

const kindPack = "pack"

// treeCaches are the directories of the caches of trees, by the kind of their entries.
var treeCaches = map[string]string{"install": "installs", "image-dirs": "image-dirs"}

// pruneCaches removes what can be made again, least recently used first: all that is old, and then
// more until the rest fits. gone names the workspaces that a dry run would have removed.
func (h *History) pruneCaches(ctx context.Context, opts PruneOptions, gone []string) error {
	packs := worktree.PruneOptions{CacheDir: h.Store.Path("cache"), WorkDir: h.Store.Path("work"), Gone: gone}
	entries, held, err := h.listCaches(ctx, packs)
	slices.SortFunc(entries, func(a, b Pruned) int { return a.LastUsed.Compare(b.LastUsed) })
	chosen := map[string]Pruned{} // packs, which go together, under one lock
	for _, entry := range entries {
		if ctx.Err() != nil || !entry.LastUsed.Before(opts.Cutoff) && (opts.MaxCacheBytes == nil || held <= *opts.MaxCacheBytes) {
			break
		}
		if entry.Kind == kindPack {
			chosen[entry.Name], packs.Cutoff, held = entry, entry.LastUsed.Add(time.Nanosecond), held-entry.Bytes
			continue
		}
		if failed := h.removeTree(entry, opts.DryRun); errors.Is(failed, treecache.ErrInUse) {
			entry.Kept = "in use"
		} else if failed != nil {
			err = errors.Join(err, fmt.Errorf("removing %s %s: %w", entry.Kind, entry.Name, failed))
			continue
		} else {
			held -= entry.Bytes
		}
		opts.Report(entry)
	}
	if packs.DryRun = opts.DryRun; len(chosen) > 0 {
		err = errors.Join(err, prunePacks(ctx, packs, func(name string, lastUsed time.Time) {
			opts.Report(Pruned{Kind: kindPack, Name: name, LastUsed: lastUsed.UTC(), Bytes: chosen[name].Bytes})
			delete(chosen, name)
		}))
	}
	for _, stayed := range chosen { // a run has taken it since it was listed
		held += stayed.Bytes
	}
	if opts.Cached != nil {
		opts.Cached(held)
	}
	return err
}

// listCaches returns the entries that no stored run needs, and the size of all entries.
func (h *History) listCaches(ctx context.Context, packs worktree.PruneOptions) (entries []Pruned, held int64, err error) {
	packs.DryRun, packs.Cutoff = true, time.Now().AddDate(100, 0, 0)
	err = prunePacks(ctx, packs, func(name string, lastUsed time.Time) {
		entries = append(entries, Pruned{Kind: kindPack, Name: name, LastUsed: lastUsed})
	})
	// A file that packs share is freed with the last of them to go. So those that stay come first, and then the newest.
	slices.SortFunc(entries, func(a, b Pruned) int { return b.LastUsed.Compare(a.LastUsed) })
	sizes, removable := tally{}, map[string]bool{}
	for _, pack := range entries {
		removable[pack.Name] = true
	}
	all, _ := os.ReadDir(packs.CacheDir) // pruning has reported a failure
	for _, pack := range all {
		if !removable[pack.Name()] {
			held += sizes.add(ctx, filepath.Join(packs.CacheDir, pack.Name()))
		}
	}
	for i, pack := range entries {
		entries[i].Bytes = sizes.add(ctx, filepath.Join(packs.CacheDir, pack.Name))
	}
	for kind, dir := range treeCaches {
		trees, failed := treecache.Cache(h.Store.Path(dir)).List()
		err = errors.Join(err, failed)
		for _, tree := range trees {
			entries = append(entries, Pruned{Kind: kind, Name: tree.Key, LastUsed: tree.LastUsed.UTC(), Bytes: tally{}.add(ctx, tree.Dir)})
		}
	}
	for _, entry := range entries {
		held += entry.Bytes
	}
	return entries, held, err
}

func prunePacks(ctx context.Context, packs worktree.PruneOptions, removed func(string, time.Time)) error {
	if err := worktree.PruneCache(ctx, packs, removed); err != nil {
		return fmt.Errorf("pruning packs: %w", err)
	}
	return nil
}

func (h *History) removeTree(entry Pruned, dryRun bool) error {
	if dryRun {
		return nil
	}
	return treecache.Cache(h.Store.Path(treeCaches[entry.Kind])).Remove(entry.Name)
}

// tally holds the device and inode of each file with several names that it has counted.
type tally map[[2]uint64]bool

// add sums the lengths of the files below dirs that are not yet counted. It follows no link, and passes over what it cannot read.
func (t tally) add(ctx context.Context, dirs ...string) (bytes int64) {
	const largestFile = 1 << 40 // so that a harness's sparse files cannot make the sum wrap
	for _, dir := range dirs {
		walker := safefs.Walker{Entries: math.MaxInt64, Bytes: math.MaxInt64, Unreadable: func(string) {}}
		_ = safefs.InRoot(dir, func(root *os.Root) error {
			return walker.Walk(ctx, root, ".", func(found safefs.Entry) error {
				stat := found.Sys().(*syscall.Stat_t)
				if id := [2]uint64{uint64(stat.Dev), stat.Ino}; found.Mode().IsRegular() && !t[id] { //nolint:unconvert // its type differs on macOS
					bytes += min(found.Size(), largestFile)
					if stat.Nlink > 1 {
						t[id] = true
					}
				}
				return nil
			})
		})
	}
	return bytes
}
