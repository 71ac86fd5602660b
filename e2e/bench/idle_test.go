//go:build linux

package bench

import (
	"fmt"
	"os"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/world"
	"github.com/paddock-run/paddock/plugin"
)

const (
	// The measurement starts after the first pull of copied files, and spans one of the collections that Go forces.
	settleSeconds, idleSeconds = 10, 120
	idleTarget                 = 500 * time.Microsecond
)

// idleTask prints the nanoseconds of CPU that init has used while the harness slept.
var idleTask = fmt.Sprintf(`cpu() { awk '{n += $1} END {printf "%%.0f", n}' /proc/1/task/*/schedstat; }
say ready; sleep %d; before=$(cpu); sleep %d; used=$(($(cpu) - before)); sleep 2; finish $used`, settleSeconds, idleSeconds)

// BenchmarkIdle gives each kind of run a plugin of its own, so that the plugin's fixed costs count against one run.
func BenchmarkIdle(b *testing.B) {
	kinds := []struct {
		what, files string
		diskBytes   int64
	}{{"shared files", "shared", 0}, {"copied files", "copied", 0}, {"shared files and `--disk 5g`", "shared", 5 << 30}}
	if testrig.Engine(b).Runtime == "kubernetes" {
		kinds = kinds[1:2]
	}
	repo, plugins, inits := thousandFiles(b), make([]time.Duration, len(kinds)), make([]string, len(kinds))
	var runs errgroup.Group
	for i, kind := range kinds {
		w := world.New(b)
		w.Repo, w.Adapter = repo, w.Shell("")
		req := w.Request(idleTask)
		req.Files, req.DiskBytes, req.Allow = kind.files, kind.diskBytes, []string{"example.test"}
		if w.Engine.Runtime == "kubernetes" {
			b.Setenv("KUBECONFIG", w.Namespace.Kubeconfig)
			req.Runtime, req.Kubernetes = "kubernetes", request.Kubernetes{InitImage: testrig.InitImage(b)}
		}
		run, pid := w.Client().Start(req), w.PluginOf(os.Getpid())
		runs.Go(func() (err error) {
			plugins[i], inits[i], err = followIdle(run, pid)
			return err
		})
	}
	must(b, runs.Wait())
	for i, kind := range kinds {
		inPlugin, inInit := plugins[i]/idleSeconds, nanoseconds(b, inits[i])/idleSeconds
		row("CPU for a second of an idle run, with "+kind.what, fmt.Sprintf("plugin %s, init %s", round(inPlugin), round(inInit)), "",
			fmt.Sprintf("%s, target at most %s", round(inPlugin+inInit), idleTarget), inPlugin+inInit <= idleTarget)
	}
}

// followIdle returns the CPU that the plugin used while idleTask slept, and what the task printed.
func followIdle(run *plugin.Run, pid int) (used time.Duration, output string, err error) {
	for e, err := range run.Events() {
		if result, isLast := e.Body.(*event.Result); err != nil || isLast && result.Status != event.Success {
			return 0, "", fmt.Errorf("%+v: %w", result, err)
		} else if isLast {
			output = result.Output
		} else if world.IsReady(e) {
			time.Sleep(settleSeconds * time.Second)
			if used, err = cpuDuring(pid, idleSeconds*time.Second); err != nil {
				return 0, "", err
			}
		}
	}
	return used, output, nil
}

// cpuDuring reads the process's CPU clock, since /proc/PID/stat counts only in steps of 10 ms.
func cpuDuring(pid int, wait time.Duration) (time.Duration, error) {
	clock := int32(^pid<<3 | 2) // as clock_getcpuclockid(3) makes it
	var before, after unix.Timespec
	if err := unix.ClockGettime(clock, &before); err != nil {
		return 0, err
	}
	time.Sleep(wait)
	err := unix.ClockGettime(clock, &after)
	return time.Duration(after.Nano() - before.Nano()), err
}
