//go:build linux

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

// makeDependencies writes packages of 20 files, of 0.1 to 8 kB, in the shape of a node_modules.
const makeDependencies = `for p in $(seq %d); do echo node_modules/p$p/lib; done | xargs mkdir -p &&
awk 'BEGIN { line = sprintf("%%99s", ""); for (p = 1; p <= %[1]d; p++) for (f = 0; f < 20; f++) {
  name = "node_modules/p" p (f < 4 ? "/" : "/lib/") f ".js"; for (n = (p * 31 + f * 17) %% 80; n >= 0; n--) print line >name; close(name) } }'`

// BenchmarkRestore counts all that a cached install adds before the harness starts.
func BenchmarkRestore(b *testing.B) {
	w := localWorld(b)
	w.Adapter = w.Shell("")
	w.Write(w.Repo, ".gitignore", "node_modules\n")
	testrig.Git(b, w.Repo, "add", "--all")
	testrig.Git(b, w.Repo, "commit", "--quiet", "--message", "ignore")
	peaks := map[int]float64{}
	untilStarted := func(files int) func() time.Duration {
		return func() time.Duration {
			var flags []string
			if files > 0 {
				flags = []string{"--install", fmt.Sprintf(makeDependencies, files/20)}
			}
			syscall.Sync()
			start := time.Now()
			run := w.Start(append(flags, w.Adapter, "say ready; exec sleep 600")...)
			run.Await(`"type":"started"`)
			took := time.Since(start)
			peaks[files] = peakMegabytes(b, w.PluginOf(run.Cmd.Process.Pid))
			must(b, run.Cmd.Process.Signal(os.Interrupt))
			if steps := world.Bodies[*event.Progress](run.Wait()); files > 0 && !strings.Contains(fmt.Sprint(*steps[len(steps)-1]), "restoring") {
				b.Fatalf("nothing was restored:\n%s", run)
			}
			return took
		}
	}
	untilStarted(50_000)()
	cached, _ := filepath.Glob(filepath.Join(w.State, "installs", "*", "tree", "workspace", "node_modules"))
	untilStarted(5_000)()
	untilStarted(5_000)()
	m := medians(5, untilStarted(0), untilStarted(50_000), func() time.Duration {
		target := filepath.Join(testrig.TempDir(b), "copy")
		syscall.Sync()
		return timed(func() { output(b, exec.Command("cp", "-a", cached[0], target)) })()
	})
	ratio := (m[1] - m[0]).Seconds() / m[2].Seconds()
	row("Restoring an install of 50,000 files", round(m[1]-m[0]), "cp -a: "+round(m[2]), fmt.Sprintf("%.2fx, target at most 1x", ratio), ratio <= 1)
	growth := peaks[50_000] / peaks[5_000]
	row("The plugin's peak memory for that", fmt.Sprintf("%.0f MB", peaks[50_000]), fmt.Sprintf("5,000 files: %.0f MB", peaks[5_000]),
		fmt.Sprintf("%.2fx, target at most 1.25x", growth), growth <= 1.25)
}
