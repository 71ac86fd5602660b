package worktree

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
	"time"
)

func TestPruneCache(t *testing.T) {
	r := newRig(t, "echo 1 > a")
	w := r.create(r.src, "", "")
	opts := PruneOptions{CacheDir: filepath.Join(r.top, "cache"), WorkDir: filepath.Join(r.top, "runs"), Cutoff: time.Now().Add(-time.Hour)}
	prune := func(why string, want bool) {
		t.Helper()
		r.must(PruneCache(t.Context(), opts, func(string, time.Time) {}))
		if gone := !exists(w.Repos[0].Objects); gone != want {
			t.Fatalf("%s: the pack is gone: %v", why, gone)
		}
	}
	const age = "touch -t 200001010000 cache/*"
	r.sh(r.top, age)
	prune("a workspace needs it", false)
	r.must(errors.Join(w.Remove(), r.create(r.src, "", "").Remove()))
	prune("it was used just now", false)

	// A checkout and a prune wait for each other.
	r.sh(r.top, age)
	brief := func() context.Context {
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		t.Cleanup(cancel)
		return ctx
	}
	checkout, err := holdCache(t.Context(), opts.CacheDir)
	r.must(err)
	if PruneCache(brief(), opts, func(string, time.Time) {}) == nil {
		t.Error("pruned during a checkout")
	}
	r.must(checkout.Close())
	pruning := cacheLock(opts.CacheDir)
	r.must(pruning.Lock())
	if _, err := Create(brief(), w.Source, r.options()); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a checkout during a prune: %v", err)
	}
	r.must(pruning.Close())
	prune("it is old and idle", true)
}
