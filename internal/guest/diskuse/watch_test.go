package diskuse

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const mib = 1 << 20

// rig is a directory on a file system of 1,000 MiB whose free space the test sets.
type rig struct {
	*testing.T
	dir                 string
	freeMiB, freeInodes atomic.Uint64
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t, dir: t.TempDir()}
	r.freeMiB.Store(500)
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) write(name string, bytes int) string {
	name = filepath.Join(r.dir, name)
	r.must(os.MkdirAll(filepath.Dir(name), 0o755))
	r.must(os.WriteFile(name, make([]byte, bytes), 0o644))
	return name
}

func (r *rig) watch(limit int64) *Watcher {
	w, err := start(r.Context(), Config{Paths: []string{r.dir, r.dir}, Limit: limit}, func(_ int, stat *unix.Statfs_t) error {
		*stat = unix.Statfs_t{Bsize: mib, Blocks: 1000, Bavail: r.freeMiB.Load(), Ffree: r.freeInodes.Load()}
		return nil
	})
	r.must(err)
	r.Cleanup(w.Close)
	return w
}

func TestWhatCounts(t *testing.T) {
	for name, c := range map[string]struct {
		over bool
		act  func(*rig)
	}{
		"a file within the limit": {false, func(r *rig) { r.write("new", mib/2) }},
		"a file past it":          {true, func(r *rig) { r.write("a/new", 2*mib) }},
		"a sparse file":           {false, func(r *rig) { r.must(os.Truncate(r.write("new", 0), 1<<30)) }},
		"a hard link":             {false, func(r *rig) { r.must(os.Link(r.dir+"/old", r.dir+"/new")) }},
		"someone else's files":    {false, func(r *rig) { r.freeMiB.Store(100) }},
		"a link to the outside": {false, func(r *rig) {
			r.must(os.Symlink(filepath.Dir(newRig(r.T).write("big", 2*mib)), r.dir+"/new"))
		}},
		"empty files": {true, func(r *rig) {
			for i := range 300 {
				r.write(strconv.Itoa(i), 0)
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.write("old", 2*mib)
			w := r.watch(mib)
			c.act(r)
			if err := w.Check(t.Context()); (err != nil) != c.over {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestAVeryDeepFileCountsWhateverOthersDo(t *testing.T) {
	r := newRig(t)
	name := strings.Repeat("d/", maxDepth) + "new"
	r.write(name, 0)
	w := r.watch(mib)
	r.freeMiB.Store(100)
	r.must(w.Check(t.Context()))
	r.write(name, 2*mib)
	r.freeMiB.Store(600)
	if w.Check(t.Context()) == nil {
		t.Error("2 MiB went unnoticed")
	}
}

func TestAnUncountableTreeGetsNoCreditForWhatOthersFree(t *testing.T) {
	r := newRig(t)
	w, sinceLaunch := r.watch(10*mib), r.watch(10*mib)
	r.write(strings.Repeat("d/", maxDepth+1)+"new", 0)
	r.freeMiB.Store(480)
	if sinceLaunch.Check(t.Context()) == nil {
		t.Error("20 MiB since launch went unnoticed")
	}
	r.freeMiB.Store(600)
	r.freeInodes.Store(5000)
	r.must(w.Check(t.Context()))
	r.freeMiB.Store(580)
	if w.Check(t.Context()) == nil {
		t.Error("20 MiB went unnoticed")
	}
	r.freeMiB.Store(600)
	r.freeInodes.Store(0)
	if w.Check(t.Context()) == nil {
		t.Error("5,000 inodes went unnoticed")
	}
}

func TestClosedDirectoryIsCountedAndStaysClosed(t *testing.T) {
	r := newRig(t)
	w := r.watch(mib)
	closed := filepath.Dir(r.write("closed/new", 2*mib))
	r.must(os.Chmod(closed, 0))
	defer func() { r.must(os.Chmod(closed, 0o700)) }()
	verdict := w.Check(t.Context())
	info, err := os.Stat(closed)
	r.must(err)
	if verdict == nil || info.Mode().Perm() != 0 {
		t.Errorf("got %v and mode %v", verdict, info.Mode())
	}
}

func TestNearlyFullStopsOnlyARunThatWrote(t *testing.T) {
	r := newRig(t)
	r.write("old", 4*mib)
	time.Sleep(2 * clockTick)
	w := r.watch(0)
	r.freeMiB.Store(40)
	brief, cancel := context.WithTimeout(t.Context(), 8*minPoll)
	defer cancel()
	r.must(w.Watch(brief))

	r.write("new", 4*mib)
	r.freeMiB.Store(36)
	long, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := w.Watch(long); err == nil || !strings.Contains(err.Error(), "nearly full") {
		t.Errorf("got %v", err)
	}
}

// watchBriefly lets w poll a few times, and returns its verdict.
func watchBriefly(t *testing.T, w *Watcher) error {
	ctx, cancel := context.WithTimeout(t.Context(), 12*minPoll)
	defer cancel()
	return w.Watch(ctx)
}

func TestAFullFileSystemThatTheRunLeftAloneStopsNothing(t *testing.T) {
	r := newRig(t)
	other, err := os.MkdirTemp("/dev/shm", "diskuse") //nolint:usetesting // t.TempDir is on the first file system
	if err != nil {
		t.Skip("no second file system:", err)
	}
	defer func() { r.must(os.Remove(other)) }()
	var full, stat unix.Stat_t
	r.must(unix.Stat(other, &full))
	if r.must(unix.Stat(r.dir, &stat)); stat.Dev == full.Dev {
		t.Skip("no second file system")
	}
	for _, limit := range []int64{0, 100 * mib} {
		w, err := start(t.Context(), Config{Paths: []string{r.dir, other}, Limit: limit}, func(fd int, system *unix.Statfs_t) error {
			*system = unix.Statfs_t{Bsize: mib, Blocks: 1000, Bavail: r.freeMiB.Load()}
			err := unix.Fstat(fd, &stat)
			if stat.Dev == full.Dev {
				system.Bavail = 1
			}
			return err
		})
		r.must(err)
		t.Cleanup(w.Close)
		r.write(strconv.FormatInt(limit, 10), 4*mib)
		r.freeMiB.Store(r.freeMiB.Load() - 4)
		r.must(watchBriefly(t, w))
	}
}

// The free space shows none of the file, so only a walk could find it.
func TestATrickleOnANearlyFullDiskCostsNoWalk(t *testing.T) {
	r := newRig(t)
	r.freeMiB.Store(40)
	w := r.watch(0)
	r.write("new", 4*mib)
	r.freeMiB.Store(39)
	r.must(watchBriefly(t, w))
}

func TestFreeSpaceIsReadSoonerNearALimit(t *testing.T) {
	const gib = 1 << 30
	for name, c := range map[string]struct {
		limit, grown int64
		space        space
		want         time.Duration
	}{
		"plenty of room":      {0, 0, space{free: 100 * gib, reserve: gib}, maxPoll},
		"far from the limit":  {5 * gib, gib, space{free: 100 * gib, reserve: gib}, time.Second},
		"near the limit":      {5 * gib, 5*gib - mib, space{free: 100 * gib, reserve: gib}, minPoll},
		"a filling disk":      {0, 0, space{free: 3 * gib, reserve: gib}, time.Second / 2},
		"a nearly full disk":  {0, 0, space{free: mib, reserve: gib}, minPoll},
		"few inodes are left": {0, 0, space{free: 100 * gib, reserve: gib, freeInodes: 51_000, reserveInodes: 50_000}, minPoll},
	} {
		w := Watcher{Config: Config{Limit: c.limit}, volumes: map[uint64]*volume{0: {last: c.space}}}
		if got := w.pollInterval(c.grown); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
