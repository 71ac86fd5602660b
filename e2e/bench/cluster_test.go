//go:build linux

package bench

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/world"
	"github.com/paddock-run/paddock/plugin"
)

// load is what some runs on a cluster cost one plugin and the API server.
type load struct {
	started, took       time.Duration // until all harnesses ran; and in all
	cpu                 time.Duration // the plugin's
	pluginMB            float64
	descriptors         int
	requests, podWrites float64 // about pods, whoever made them
}

// BenchmarkCluster measures what many pods at once cost one plugin and the API server.
func BenchmarkCluster(b *testing.B) {
	const runs, downloadBytes = 30, 200_000_000 // two cores hold the requests of 33 pods
	testrig.Cluster(b)
	w := world.New(b)
	w.Repo = thousandFiles(b)
	b.Setenv("KUBECONFIG", w.Namespace.Kubeconfig)

	const ordinary = `for i in $(seq 200); do say $i; done; wget -qO page http://$SITE/wait && finish done`
	loadOf(b, w, 1, ordinary) // makes the cached pack
	one, many := loadOf(b, w, 1, ordinary), loadOf(b, w, runs, ordinary)
	show := func(what, format string, args ...any) {
		figure(what, fmt.Sprintf(format, args...), "", "")
	}
	show("One run", "its harness runs after %s, and it ends after %s; plugin %.0f MB", round(one.started), round(one.took), one.pluginMB)
	show(fmt.Sprint(runs, " at once"), "all run after %s, and end after %s; plugin %.0f MB", round(many.started), round(many.took), many.pluginMB)
	show("Each further run", "%.1f MB, %.1f descriptors", (many.pluginMB-one.pluginMB)/(runs-1), float64(many.descriptors-one.descriptors)/(runs-1))
	show("The plugin's CPU, with its git, for each run", "%s", round(many.cpu/runs))
	show("API requests about pods, for each run", "%.1f, of which %.1f write", many.requests/runs, many.podWrites/runs)

	download := loadOf(b, w, 1, fmt.Sprintf(`wget -qO page http://$SITE/wait && wget -qO /dev/null http://$SITE/%d && finish done`, downloadBytes))
	show("A download", "%.0f MB/s, and %s of the plugin's CPU for each MB", downloadBytes/1e6/(download.took-download.started-(one.took-one.started)).Seconds(),
		round((download.cpu-one.cpu)/(downloadBytes/1e6)))
}

// thousandFiles is a repository of 1,000 files of about 2 KB, 20 to a directory.
func thousandFiles(b *testing.B) string {
	tree := map[string]string{}
	for i := range 1000 {
		tree[fmt.Sprintf("%d/%d.txt", i/20, i)] = strings.Repeat(fmt.Sprintln("line", i), 250)
	}
	return testrig.NewRepo(b, tree)
}

// loadOf runs a task that asks for /wait, which is answered once all have asked. /N is N bytes.
func loadOf(b *testing.B, w *world.World, runs int, task string) (l load) {
	var arrived sync.WaitGroup
	arrived.Add(runs)
	release := make(chan struct{})
	address := fmt.Sprint("site.test:", testrig.Serve(b, func(w http.ResponseWriter, r *http.Request) {
		size, err := strconv.Atoi(r.URL.Path[1:])
		if err != nil {
			arrived.Done()
			<-release
		}
		for block := make([]byte, 1e6); size > 0; size -= len(block) {
			_, _ = w.Write(block)
		}
	}))
	req := plugin.Request{
		Adapter: w.Shell(""), Task: task, Repo: w.Repo, Env: map[string]string{"SITE": address}, MemoryBytes: 256 << 20,
		Allow: []string{address}, AddHosts: map[string]string{"site.test": "127.0.0.1"},
		Runtime: "kubernetes", Kubernetes: request.Kubernetes{InitImage: testrig.InitImage(b), StorageBytes: 256 << 20},
	}
	client, err := plugin.Start(plugin.Options{Path: testrig.Binary(b, "paddock"), StateDir: w.State})
	must(b, err)
	defer client.Close()
	pid, start := w.PluginOf(os.Getpid()), time.Now()
	requests, writes := podRequests(b, w)
	group, failed := errgroup.WithContext(b.Context())
	for range runs {
		group.Go(func() error { return succeed(b, client, req) })
	}
	all := make(chan struct{})
	go func() {
		arrived.Wait()
		close(all)
	}()
	select {
	case <-all:
	case <-failed.Done():
	}
	l.started = time.Since(start)
	open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	close(release)
	must(b, group.Wait())
	l.took, l.cpu, l.descriptors, l.pluginMB = time.Since(start), cpuTime(b, pid), len(open), peakMegabytes(b, pid)
	l.requests, l.podWrites = podRequests(b, w)
	l.requests, l.podWrites = l.requests-requests, l.podWrites-writes
	return l
}

func succeed(b *testing.B, client *plugin.Client, req plugin.Request) error {
	run, err := client.Run(b.Context(), req)
	if err != nil {
		return err
	}
	for e, err := range run.Events() {
		if result, isLast := e.Body.(*event.Result); err != nil || isLast && result.Status != event.Success {
			return fmt.Errorf("%+v: %w", result, err)
		}
	}
	return nil
}

// cpuTime counts the children that have been waited for.
func cpuTime(b *testing.B, pid int) (total time.Duration) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	must(b, err)
	_, rest, _ := strings.Cut(string(stat), ") ")
	for _, field := range strings.Fields(rest)[11:15] {
		ticks, err := strconv.Atoi(field)
		must(b, err)
		total += time.Duration(ticks) * 10 * time.Millisecond
	}
	return total
}

var podCounter = regexp.MustCompile(`(?m)^apiserver_request_total\{.*resource="pods".*verb="(\w+)".*\} (\S+)$`)

func podRequests(b *testing.B, w *world.World) (all, writes float64) {
	for _, match := range podCounter.FindAllStringSubmatch(w.Namespace.Kubectl("get", "--raw", "/metrics"), -1) {
		count, err := strconv.ParseFloat(match[2], 64)
		must(b, err)
		if all += count; slices.Contains([]string{"POST", "PUT", "PATCH", "DELETE"}, match[1]) {
			writes += count
		}
	}
	return all, writes
}
