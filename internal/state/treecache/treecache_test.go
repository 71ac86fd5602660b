package treecache_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/paddock-run/paddock/internal/state/treecache"
)

func counting(fills *atomic.Int32) func(string) error {
	return func(dir string) error {
		fills.Add(1)
		return os.WriteFile(filepath.Join(dir, "file"), []byte("content"), 0o600)
	}
}

func get(t *testing.T, cache treecache.Cache, fill func(string) error) *treecache.Entry {
	t.Helper()
	entry, err := cache.Get(t.Context(), "key", nil, fill)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(entry.Close)
	return entry
}

func TestThoseWhoAskTogetherShareOneFill(t *testing.T) {
	cache := treecache.Cache(t.TempDir())
	const askers = 8
	var fills atomic.Int32
	var all, others sync.WaitGroup
	others.Add(askers - 1)
	for range askers {
		all.Go(func() {
			waited := sync.OnceFunc(others.Done)
			entry, err := cache.Get(t.Context(), "key", waited, func(dir string) error {
				others.Wait()
				return counting(&fills)(dir)
			})
			if err != nil {
				t.Error(err)
				return
			}
			defer entry.Close()
			if content, err := os.ReadFile(filepath.Join(entry.Dir, "file")); string(content) != "content" {
				t.Errorf("got %q, %v", content, err)
			}
		})
	}
	if all.Wait(); fills.Load() != 1 {
		t.Errorf("filled %d times", fills.Load())
	}
}

func TestAFailedFillLeavesNothing(t *testing.T) {
	cache, broken := treecache.Cache(t.TempDir()), errors.New("broken")
	_, err := cache.Get(t.Context(), "key", nil, func(dir string) error { return errors.Join(counting(new(atomic.Int32))(dir), broken) })
	if left, _ := cache.List(); !errors.Is(err, broken) || len(left) > 0 {
		t.Errorf("got %v, and left %v", err, left)
	}
}

func TestADamagedTreeIsMadeAgain(t *testing.T) {
	for name, damage := range map[string]func(string) error{
		"emptied": func(file string) error { return os.Truncate(file, 0) }, "deleted": os.Remove,
	} {
		cache := treecache.Cache(t.TempDir())
		var fills atomic.Int32
		entry := get(t, cache, counting(&fills))
		entry.Close()
		if err := damage(filepath.Join(entry.Dir, "file")); err != nil {
			t.Fatal(err)
		}
		if get(t, cache, counting(&fills)); fills.Load() != 2 {
			t.Errorf("%s: filled %d times", name, fills.Load())
		}
	}
}

func TestATreePastTheLimitsIsRefused(t *testing.T) {
	for name, fill := range map[string]func(string) error{
		"deep": func(dir string) error { return os.MkdirAll(dir+strings.Repeat("/d", 102), 0o700) },
		"sparse": func(dir string) error {
			return errors.Join(os.WriteFile(dir+"/f", nil, 0o600), os.Truncate(dir+"/f", treecache.MaxBytes+1))
		},
	} {
		if _, err := treecache.Cache(t.TempDir()).Get(t.Context(), "key", nil, fill); err == nil || !strings.Contains(err.Error(), "more than 32 GiB") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAnEntryInUseStays(t *testing.T) {
	cache := treecache.Cache(t.TempDir())
	entry := get(t, cache, counting(new(atomic.Int32)))
	if err := cache.Remove("key"); !errors.Is(err, treecache.ErrInUse) {
		t.Errorf("got %v", err)
	}
	if listed, _ := cache.List(); len(listed) != 1 || listed[0].Dir != entry.Dir {
		t.Errorf("listed %v", listed)
	}
	entry.Close()
	err := cache.Remove("key")
	if left, _ := cache.List(); err != nil || len(left) > 0 {
		t.Errorf("got %v, and left %v", err, left)
	}
}

func TestAWaitEndsWithItsContext(t *testing.T) {
	cache := treecache.Cache(t.TempDir())
	get(t, cache, func(string) error {
		ctx, cancel := context.WithCancel(t.Context())
		if _, err := cache.Get(ctx, "key", cancel, nil); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		return nil
	})
}
