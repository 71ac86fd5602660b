//go:build linux

package bench

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/world"
	"github.com/paddock-run/paddock/plugin"
)

// cost is of some runs, through a plugin of their own.
type cost struct {
	took     time.Duration
	pluginMB float64 // its peak resident memory
	results  []*event.Result
}

// costOf makes runs at once. Each must succeed, with that many events of one type and no gap in seq.
func costOf(b *testing.B, w *world.World, req plugin.Request, runs int, kind string, events int) cost {
	client, err := plugin.Start(plugin.Options{Path: testrig.Binary(b, "paddock"), StateDir: w.State})
	must(b, err)
	defer client.Close()
	req.Repo, req.AddHosts = w.Repo, map[string]string{"site.test": "127.0.0.1"}
	c, start := cost{results: make([]*event.Result, runs)}, time.Now()
	var group errgroup.Group
	for i := range runs {
		group.Go(func() error {
			run, err := client.Run(b.Context(), req)
			if err != nil {
				return err
			}
			seq, seen := uint64(0), 0
			for e, err := range run.Events() {
				if seq++; err != nil || e.Seq != seq {
					return fmt.Errorf("event %d has seq %d: %w", seq, e.Seq, err)
				}
				if e.Body.Type() == kind {
					seen++
				}
				c.results[i], _ = e.Body.(*event.Result)
			}
			if result := c.results[i]; result.Status != event.Success || seen != events {
				return fmt.Errorf("%d of %d %s events, and %+v", seen, events, kind, result)
			}
			return nil
		})
	}
	must(b, group.Wait())
	c.took = time.Since(start)
	c.pluginMB = peakMegabytes(b, w.PluginOf(os.Getpid()))
	return c
}

func peakMegabytes(b *testing.B, pid int) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	must(b, err)
	return megabytes(b, regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(string(status))[1])
}

func megabytes(b *testing.B, kibibytes string) float64 {
	n, err := strconv.ParseFloat(kibibytes, 64)
	must(b, err)
	return n * 1024 / 1e6
}

func BenchmarkFleet(b *testing.B) {
	const runs, messages = 50, 200
	w := localWorld(b)
	fleet := func(size int) cost {
		// The site answers none until all have asked, so all are alive at once.
		var waiting sync.WaitGroup
		waiting.Add(size)
		address := fmt.Sprint("site.test:", testrig.Serve(b, func(http.ResponseWriter, *http.Request) {
			waiting.Done()
			waiting.Wait()
		}))
		task := fmt.Sprintf(`for i in $(seq %d); do say $i; done; wget -q -O page http://%s && finish $(awk '/VmHWM/ {print $2}' /proc/1/status)`, messages, address)
		return costOf(b, w, plugin.Request{Adapter: w.Shell(""), Task: task, Allow: []string{address}}, size, "message", messages)
	}
	one, many := fleet(1), fleet(runs)
	var inits []float64
	for _, result := range many.results {
		inits = append(inits, megabytes(b, result.Output))
	}
	each, largest := (many.pluginMB-one.pluginMB)/(runs-1), slices.Max(inits)
	row("50 runs at once", fmt.Sprintf("all succeed in %s, plugin %.0f MB", round(many.took), many.pluginMB), fmt.Sprintf("one: %s, %.0f MB", round(one.took), one.pluginMB),
		fmt.Sprintf("%.1f MB of plugin and %.1f MB of init each, target 2 and 8", each, largest), each <= 2 && largest <= 8)
}

func BenchmarkTenfold(b *testing.B) {
	w := localWorld(b)
	address := fmt.Sprint("site.test:", testrig.Serve(b, func(http.ResponseWriter, *http.Request) {}))
	req := plugin.Request{Adapter: w.Shell(""), Allow: []string{address}, Mounts: []plugin.Mount{{Source: testrig.Binary(b, "connect"), Target: "/connect"}}}
	for _, load := range []struct {
		what, script, kind string
		size, eventsEach   int
	}{
		{"events", `yes '{"type":"say","text":"a line of ordinary length"}' | head -n $n`, "message", 20_000, 1},
		{"lines of diff", `for i in $(seq $((n/1000))); do seq ${i}000000 ${i}000999 > $i.txt; done`, "message", 100_000, 0},
		{"connections", "/connect " + address + " 20 $((n/20))", "egress", 1000, 1},
	} {
		var peaks []float64
		at := func(n int) func() time.Duration {
			req, i := req, len(peaks)
			req.Task, peaks = fmt.Sprintf("n=%d; %s; finish done", n, load.script), append(peaks, 0)
			return func() time.Duration {
				c := costOf(b, w, req, 1, load.kind, n*load.eventsEach)
				peaks[i] = max(peaks[i], c.pluginMB)
				return c.took
			}
		}
		m := medians(3, at(load.size), at(10*load.size))
		times, memory := m[1].Seconds()/m[0].Seconds(), peaks[1]/peaks[0]
		row(fmt.Sprint(10*load.size, " ", load.what), fmt.Sprintf("%s, %.0f MB", round(m[1]), peaks[1]), fmt.Sprintf("a tenth: %s, %.0f MB", round(m[0]), peaks[0]),
			fmt.Sprintf("%.1fx the time and %.1fx the memory, target at most 10x", times, memory), max(times, memory) <= 10)
	}
}
