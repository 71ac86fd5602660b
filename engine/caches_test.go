package engine

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/paddock-run/paddock/internal/state/treecache"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

// cacheTree makes an entry of that size and age, and leaves it in use.
func (u *rig) cacheTree(cache, key string, bytes int, age time.Duration) *treecache.Entry {
	entry, err := treecache.Cache(filepath.Join(u.State, cache)).Get(u.t.Context(), key, nil, func(dir string) error {
		return os.WriteFile(filepath.Join(dir, "file"), make([]byte, bytes), 0o600)
	})
	assert.NoError(u.t, err, os.Chtimes(filepath.Join(u.State, cache, key), time.Time{}, time.Now().Add(-age)))
	u.t.Cleanup(entry.Close)
	return entry
}

// pruneTo returns what is reported, and what the caches then hold.
func (u *rig) pruneTo(opts PruneOptions) (reported []Pruned, cached int64) {
	opts.Report, opts.Cached = func(p Pruned) { reported = append(reported, p) }, func(bytes int64) { cached = bytes }
	assert.NoError(u.t, u.engine.Prune(u.t.Context(), opts))
	return reported, cached
}

func TestPruneTakesTheLeastRecentlyUsedCachesUntilTheyFit(t *testing.T) {
	u := newRig(t, "")
	u.cacheTree("installs", "old", 100, 50*time.Hour).Close()
	u.cacheTree("installs", "busy", 200, 4*time.Hour)
	u.cacheTree("image-dirs", "image", 400, 3*time.Hour).Close()
	u.cacheTree("installs", "newer", 800, 2*time.Hour).Close()
	u.cacheTree("installs", "newest", 1600, time.Hour).Close()
	prune := func(opts PruneOptions) string {
		opts.Cutoff = time.Now().Add(-24 * time.Hour)
		reported, cached := u.pruneTo(opts)
		text := ""
		for _, p := range reported {
			text += strings.TrimSpace(fmt.Sprintln(p.Kind, p.Name, p.Bytes, p.Kept)) + "; "
		}
		return fmt.Sprint(text, cached)
	}
	assert.Equal(t, prune(PruneOptions{DryRun: true}), "install old 100; 3000")
	assert.Equal(t, prune(PruneOptions{MaxCacheBytes: new(int64(3000))}), "install old 100; 3000")
	assert.Equal(t, prune(PruneOptions{MaxCacheBytes: new(int64(2500))}), "install busy 200 in use; image-dirs image 400; install newer 800; 1800")
	assert.Absent(t, u.State, "installs", "newer")
	assert.Equal(t, len(assert.Read(t, u.State, "installs", "newest", "tree", "file")), 1600)
}

func TestAFileWithSeveralNamesCountsOnceAndWithItsLastUser(t *testing.T) {
	u := newRig(t, "")
	cache := filepath.Join(u.State, "cache")
	shared := u.Write(cache, "older/shared", strings.Repeat("x", 1000))
	u.Write(cache, "older/own", strings.Repeat("x", 10))
	u.Write(cache, "newer/own", strings.Repeat("x", 20))
	assert.NoError(t, os.Link(shared, filepath.Join(cache, "newer/shared")), os.Chtimes(filepath.Join(cache, "older"), time.Time{}, time.Now().Add(-time.Hour)))
	install, err := treecache.Cache(filepath.Join(u.State, "installs")).Get(t.Context(), "key", nil, func(dir string) error {
		return os.Link(u.Write(dir, "file", strings.Repeat("x", 100)), filepath.Join(dir, "again"))
	})
	assert.NoError(t, err)
	defer install.Close()

	reported, cached := u.pruneTo(PruneOptions{MaxCacheBytes: new(int64(1130))})
	assert.Equal(t, fmt.Sprint(len(reported), cached), "0 1130")
	reported, cached = u.pruneTo(PruneOptions{MaxCacheBytes: new(int64(1129))})
	assert.Equal(t, fmt.Sprintln(len(reported), reported[0].Name, reported[0].Bytes, cached), "1 older 10 1120\n")
}

func TestASizeLimitSparesRunsAndTheirPacks(t *testing.T) {
	u := newRigFor(t, agent)
	const size = 1 << 20
	first := u.run(fmt.Sprintf(`mkdir .venv; echo '*' > .venv/.gitignore; head -c %d /dev/zero > .venv/big; finish ok`, size), onHost).wantOutput("ok")
	second := u.run(`finish ok`, onHost, resuming(first.id)).wantOutput("ok")
	none := PruneOptions{MaxCacheBytes: new(int64(0))}
	reported, packs := u.pruneTo(none)
	assert.Equal(t, len(reported), 0, "removals")

	reported, _ = u.pruneTo(PruneOptions{Cutoff: time.Now(), DryRun: true})
	if len(reported) != 3 || reported[0].Name != second.id || reported[0].Bytes < size || reported[1].Bytes == 0 || reported[1].Bytes >= size {
		t.Fatalf("want two runs with their checkout counted once, and a pack: %+v", reported)
	}

	assert.NoError(t, u.engine.Remove(first.id), u.engine.Remove(second.id))
	reported, cached := u.pruneTo(none)
	if len(reported) != 1 || reported[0].Kind != "pack" || reported[0].Bytes != packs || packs == 0 || cached != 0 {
		t.Errorf("want the pack of %d bytes gone, and got %+v with %d left", packs, reported, cached)
	}
}
