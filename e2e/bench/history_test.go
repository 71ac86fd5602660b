//go:build linux

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/githistory"
)

// BenchmarkHistory times whole trivial runs on 80,000 commits, of which a quarter are merges.
func BenchmarkHistory(b *testing.B) {
	const rounds = 5
	w := localWorld(b)
	w.Repo, w.Adapter = testrig.NewRepo(b, nil), w.Shell("")
	w.Dir = w.Repo
	githistory.Import(b, w.Repo, githistory.Shape{Commits: 80_000, Files: 4000, Release: 400})
	// As in a clone, older versions are deltas against newer ones.
	testrig.Git(b, w.Repo, "repack", "-adfq", "--window=4")
	// Late in a release cycle, where the nearest annotated tag is farthest.
	testrig.Git(b, w.Repo, "checkout", "--quiet", "--force", "-B", "main", "v1.49~"+fmt.Sprint(rounds+10))
	time.Sleep(time.Second) // until the index can be newer than every file, so that git trusts it
	testrig.Git(b, w.Repo, "update-index", "--refresh", "--force-write-index")

	run := func(prepare func(), flags ...string) func() time.Duration {
		return func() time.Duration {
			prepare()
			syscall.Sync()
			return timed(func() { w.Must(append([]string{"run", "--json", w.Adapter, "finish done"}, flags...)...) })()
		}
	}
	cold := func() { must(b, os.RemoveAll(filepath.Join(w.State, "cache"))) }
	behind := rounds + 10
	advance := func() {
		behind--
		testrig.Git(b, w.Repo, "merge", "--quiet", "--ff-only", fmt.Sprint("v1.49~", behind))
	}
	m := medians(rounds, run(cold, "--depth", "1"), run(cold), run(func() {}), run(advance))
	for _, c := range []struct {
		what, against  string
		ours, baseline time.Duration
		atMost         float64
	}{
		{"The first run on 80,000 commits", "`--depth 1`", m[1], m[0], 3},
		{"A run on the next merge", "A cached run", m[3], m[2], 1.5},
	} {
		ratio := c.ours.Seconds() / c.baseline.Seconds()
		row(c.what, round(c.ours), c.against+": "+round(c.baseline), fmt.Sprintf("%.2fx, target at most %gx", ratio, c.atMost), ratio <= c.atMost)
	}
}
