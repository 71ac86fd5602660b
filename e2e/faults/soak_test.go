//go:build linux

package faults

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/world"
	"github.com/paddock-run/paddock/plugin"
)

// load is what a plugin holds between runs.
type load struct{ goroutines, descriptors, heapMiB, residentMiB int }

func TestRunsLeaveThePluginFlat(t *testing.T) { wantFlat(t, 4, 20) }

// With -v, this gives the figures in docs/testing.md.
func TestManyRunsLeaveThePluginFlat(t *testing.T) {
	testrig.Slow(t)
	wantFlat(t, 8, map[string]int{"docker": 200, "podman": 32}[testrig.Engine(t).Runtime]) // Podman takes longer over each
}

func wantFlat(t *testing.T, few, many int) {
	w := world.New(t)
	t.Setenv("GODEBUG", "gctrace=1")
	before, after := loadAfter(t, w, few), loadAfter(t, w, many)
	t.Logf("after %d runs: %+v; after %d: %+v", few, before, many, after)
	// The margins allow for idle connections to the engine, and are below what one leak in each run would add.
	if after.goroutines > before.goroutines+12 || after.descriptors > before.descriptors+6 || after.heapMiB > before.heapMiB+2 {
		t.Error("the plugin grew")
	}
}

// loadAfter gives one plugin that many runs. Only a dying process lists its goroutines, so each count takes a plugin.
func loadAfter(t *testing.T, w *world.World, runs int) (l load) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "page") }))
	defer site.Close()
	address := strings.Replace(site.Listener.Addr().String(), "127.0.0.1", "site.test", 1)
	req := plugin.Request{Adapter: w.Shell(""), Repo: w.Repo, Allow: []string{address}, AddHosts: map[string]string{"site.test": "127.0.0.1"}}
	stderr := new(transcript)
	client, err := plugin.Start(plugin.Options{Path: testrig.Binary(t, "paddock"), StateDir: w.State, Stderr: stderr})
	assert.NoError(t, err)
	defer client.Close()

	var group errgroup.Group
	group.SetLimit(4)
	for i := range runs {
		group.Go(func() error {
			req, want := req, []event.Status{event.Success, event.Success, event.Failure, event.Cancelled}[i%4]
			req.Task = "wget -q -O page http://" + address + " || exit; " + map[event.Status]string{
				event.Success: "finish done", event.Failure: "exit 3", event.Cancelled: "say ready; exec sleep 600",
			}[want]
			return runTo(t, client, req, want)
		})
	}
	assert.NoError(t, group.Wait())

	pid := w.PluginOf(os.Getpid())
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	assert.NoError(t, err)
	l.descriptors, l.residentMiB = len(descriptors(pid)), numbers(`VmRSS:\s*(\d+)`, status)[0]>>10
	// Listing adapters makes garbage, until a collection has begun and ended with no run going.
	liveHeaps := func() []int { return numbers(`->(\d+) MB, \d+ MB goal`, stderr.bytes()) }
	for seen := len(liveHeaps()); len(liveHeaps()) < seen+3; {
		_, err := client.Adapters(t.Context(), w.Repo)
		assert.NoError(t, err)
	}
	heaps := liveHeaps()
	l.heapMiB = slices.Min(heaps[len(heaps)-2:])
	assert.NoError(t, syscall.Kill(pid, syscall.SIGQUIT))
	testrig.Eventually(t, "the plugin has listed its goroutines", func() bool { return regexp.MustCompile(`(?m)^(rip|pc) +0x`).Match(stderr.bytes()) })
	l.goroutines = len(numbers(`(?m)^goroutine (\d+) `, stderr.bytes()))
	if l.goroutines == 0 || bytes.Contains(stderr.bytes(), []byte("DATA RACE")) {
		t.Fatalf("no goroutines, or a data race:\n%s", stderr.bytes())
	}
	return l
}

func runTo(t *testing.T, client *plugin.Client, req plugin.Request, want event.Status) error {
	run, err := client.Run(t.Context(), req)
	if err != nil {
		return err
	}
	for e, err := range run.Events() {
		switch body := e.Body.(type) {
		case *event.Message:
			err = client.Cancel(t.Context(), run.ID)
		case *event.Result:
			if body.Status != want || body.Changes.Files != 1 {
				err = fmt.Errorf("want %s and one file, got %+v", want, body)
			}
		}
		if err != nil {
			return err
		}
	}
	return client.Diff(t.Context(), run.ID, io.Discard)
}

func numbers(pattern string, text []byte) (found []int) {
	for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(text, -1) {
		n, _ := strconv.Atoi(string(match[1]))
		found = append(found, n)
	}
	return found
}

// descriptors names the files that a process has open.
func descriptors(pid int) (names []string) {
	entries, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	for _, entry := range entries {
		name, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%s", pid, entry.Name()))
		names = append(names, name)
	}
	return names
}

// transcript is a buffer that can be read while it is written.
type transcript struct {
	mu   sync.Mutex
	data []byte
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, p...)
	return len(p), nil
}

func (t *transcript) bytes() []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.data
}
