package engine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

// storeOf makes an engine with that many runs that have ended. It writes the files itself, since a real run syncs them.
func storeOf(t testing.TB, runs int) *Engine {
	e, err := New(Config{StateDir: filepath.Join(t.TempDir(), "state")})
	assert.NoError(t, err)
	t.Cleanup(e.Shutdown)
	for n := range runs {
		id := fmt.Sprintf("%012x", n)
		result := `{"seq":1,"time":"2026-01-02T03:04:07Z","run_id":"` + id + `","type":"result","source":"paddock","status":"success"}` + "\n"
		for name, content := range map[string]string{
			"runs/" + id + "/run.json":    `{"id":"` + id + `","created":"2026-01-02T03:04:05Z","workspace":"` + id + `"}`,
			"runs/" + id + "/result.json": result, "runs/" + id + "/events.jsonl": result,
			"work/" + id + "/tree/file": "", "sessions/" + id + "/session.json": "{}",
		} {
			assert.NoError(t, os.MkdirAll(filepath.Dir(e.history.Store.Path(name)), 0o700), os.WriteFile(e.history.Store.Path(name), []byte(content), 0o600))
		}
	}
	return e
}

func pruneAll(t testing.TB, e *Engine, runs int) {
	removed := 0
	assert.NoError(t, e.Prune(t.Context(), PruneOptions{Cutoff: time.Now(), Report: func(Pruned) { removed++ }}))
	assert.Equal(t, removed, runs)
}

// Allocations stand for the work done, since they do not depend on the machine's load.
func TestPruneIsLinear(t *testing.T) {
	perRun := func(runs int) uint64 {
		e := storeOf(t, runs)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		pruneAll(t, e, runs)
		runtime.ReadMemStats(&after)
		return (after.Mallocs - before.Mallocs) / uint64(runs)
	}
	if few, many := perRun(20), perRun(200); many > 2*few {
		t.Errorf("a run costs %d allocations among 20, and %d among 200", few, many)
	}
}

func TestPruneFinishesAnInterruptedRemoval(t *testing.T) {
	t.Parallel()
	s := storedRig{storeOf(t, 2), t}
	const first, second = "000000000000", "000000000001"
	evicted := s.history.Store.Path("work", second, "planted", "1", "git")
	assert.NoError(t, os.Rename(s.history.Store.Path("runs", first), s.history.Store.Path("runs", first+".removed")), os.RemoveAll(s.history.Store.Path("runs", second)),
		os.MkdirAll(evicted, 0o700), os.Mkdir(s.history.Store.Path("work", "notes"), 0o700))
	assert.Equal(t, len(s.list()), 0)
	assert.Contains(t, s.prune(time.Now()), "checkout "+first+" \n", "a .git that may be yours")
	s.wantEmpty("runs")
	assert.Absent(t, s.history.Store.Path("work", first))
	_, err := os.Stat(evicted)
	_, notesErr := os.Stat(s.history.Store.Path("work", "notes"))
	assert.NoError(t, errors.Join(err, notesErr))
}

func TestPruneTakesOnlyWhatIsOldAndUnused(t *testing.T) {
	u, engine := newBuilder(t)
	prune := func(cutoff time.Time, dryRun bool) (kinds []string) {
		assert.NoError(t, u.engine.Prune(t.Context(), PruneOptions{
			Cutoff: cutoff, DryRun: dryRun, Report: func(p Pruned) { kinds = append(kinds, p.Kind+p.Kept) },
			FindEngine: func() (container.Endpoint, error) { return u.request("").Caller.Engine, nil },
		}))
		return kinds
	}
	past, future := time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	going := u.start(worksAndWaits)
	going.await(ready)
	assert.Equal(t, fmt.Sprint(prune(future, false)), "[]", "beside a live run")
	going.cancel()
	assert.Equal(t, fmt.Sprint(prune(past, false)), "[]", "with nothing old")
	assert.Equal(t, fmt.Sprint(prune(future, true)), "[run pack image]", "in a dry run")
	assert.Contains(t, going.diff(), "+work")
	assert.Equal(t, len(engine.labels), 1, "images after a dry run")

	assert.Equal(t, fmt.Sprint(prune(future, false)), "[run pack image]")
	assert.Equal(t, len(engine.labels), 0, "images")
	u.wantEmpty("runs", "work", "sessions")
}

func BenchmarkPrune(b *testing.B) {
	cpu := func() time.Duration {
		var usage syscall.Rusage
		assert.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	for _, runs := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(runs), func(b *testing.B) {
			var spent time.Duration
			for b.Loop() {
				b.StopTimer()
				e := storeOf(b, runs)
				b.StartTimer()
				before := cpu()
				pruneAll(b, e, runs)
				spent += cpu() - before
			}
			b.ReportMetric(spent.Seconds()*1000/float64(b.N*runs), "cpu-ms/run")
		})
	}
}
