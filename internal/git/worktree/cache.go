package worktree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/paddock-run/paddock/internal/fsutil/safefs"
)

const (
	cachePoll = 20 * time.Millisecond
	cacheWait = 30 * time.Second
)

func cacheLock(cacheDir string) *flock.Flock { return flock.New(cacheDir, flock.SetFlag(os.O_RDONLY)) }

// holdCache keeps PruneCache out while a workspace uses packs that its state does not name yet.
func holdCache(ctx context.Context, cacheDir string) (*flock.Flock, error) {
	if err := os.MkdirAll(cacheDir, 0o700); err != nil {
		return nil, err
	}
	held := cacheLock(cacheDir)
	_, err := held.TryRLockContext(ctx, cachePoll)
	return held, err
}

// PruneOptions says which packs PruneCache removes.
type PruneOptions struct {
	CacheDir string
	WorkDir  string    // holds every workspace that was made from the cache
	Cutoff   time.Time // a pack used since then stays
	Gone     []string  // workspaces, by name, to count as removed
	DryRun   bool
}

// PruneCache removes the packs that no workspace needs, and calls removed for each.
func PruneCache(ctx context.Context, opts PruneOptions, removed func(name string, lastUsed time.Time)) error {
	ctx, cancel := context.WithTimeout(ctx, cacheWait)
	defer cancel()
	held := cacheLock(opts.CacheDir)
	defer held.Close()
	if _, err := held.TryLockContext(ctx, cachePoll); errors.Is(err, context.DeadlineExceeded) {
		return errors.New("a run is still being checked out: try again")
	} else if err != nil {
		return err
	}
	needed, err := neededPacks(opts.WorkDir, setOf(opts.Gone))
	if err != nil {
		return err
	}
	packs, err := os.ReadDir(opts.CacheDir)
	for _, p := range packs {
		info, gone := p.Info()
		if gone != nil || needed[p.Name()] || !info.ModTime().Before(opts.Cutoff) {
			continue
		}
		if !opts.DryRun {
			// If this is interrupted, what is left fails its checksum and is built again.
			if err := safefs.RemoveAll(filepath.Join(opts.CacheDir, p.Name())); err != nil {
				return err
			}
		}
		removed(p.Name(), info.ModTime())
	}
	return err
}

// neededPacks fails if it cannot tell what a workspace needs.
func neededPacks(workDir string, gone map[string]bool) (map[string]bool, error) {
	needed := map[string]bool{}
	workspaces, err := os.ReadDir(workDir)
	for _, dir := range workspaces {
		if dir.Type().IsRegular() || gone[dir.Name()] {
			continue
		}
		w, err := Open(filepath.Join(workDir, dir.Name()))
		if errors.Is(err, fs.ErrNotExist) && dir.IsDir() && !exists(filepath.Join(workDir, dir.Name(), "manifest")) {
			continue // it is being removed, or was never finished
		} else if err != nil {
			return nil, fmt.Errorf("any of them may be needed until you remove run %s and its resumes with `paddock rm`: %w", dir.Name(), err)
		}
		for _, r := range w.Repos {
			needed[r.packName()] = true
		}
	}
	return needed, err
}
