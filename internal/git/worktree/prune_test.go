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

func TestAWorkspaceThatCannotBeReadKeepsEveryPack(t *testing.T) {
	for name, damage := range map[string]string{
		"empty state": ": > runs/1/state",
		"no state":    "rm runs/1/state",
		"linked":      "mv runs/1 elsewhere; ln -s ../elsewhere runs/1",
		"broken link": "rm -rf runs/1; ln -s ../unmounted runs/1",
		"no runs":     "mv runs elsewhere",
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "")
			w := r.checkout()
			r.sh(r.top, damage)
			opts := PruneOptions{CacheDir: r.top + "/cache", WorkDir: r.top + "/runs", Cutoff: time.Now().Add(time.Hour)}
			err := PruneCache(t.Context(), opts, func(string, time.Time) {})
			r.equal([]bool{exists(w.Repos[0].Objects), err == nil}, []bool{true, name == "linked"})
		})
	}
}

func TestLeftoversKeepNoPack(t *testing.T) {
	r := newRig(t, "")
	w := r.checkout()
	r.sh(r.top, "rm runs/1/state runs/1/manifest; touch runs/.DS_Store")
	opts := PruneOptions{CacheDir: r.top + "/cache", WorkDir: r.top + "/runs", Cutoff: time.Now().Add(time.Hour)}
	r.must(PruneCache(t.Context(), opts, func(string, time.Time) {}))
	r.equal(exists(w.Repos[0].Objects), false)
}
