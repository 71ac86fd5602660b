package floods

import (
	"debug/buildinfo"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

// flood runs a script, and fails if the plugin's peak resident memory passes mostMiB.
func flood(t *testing.T, mostMiB int, script string, flags ...string) *world.Run {
	t.Helper()
	w := world.New(t)
	gate := openDir(t)
	run := w.Start(append(flags, "--timeout", "3m", "--mount", gate+":/gate", w.Shell(""), "until [ -e /gate/open ]; do sleep 0.05; done\n"+script)...)
	run.Await(`"started"`)
	status := fmt.Sprintf("/proc/%d/status", w.PluginOf(run.Cmd.Process.Pid))
	peak := make(chan int, 1)
	go func() {
		var kib int
		for {
			data, _ := os.ReadFile(status)
			_, value, alive := strings.Cut(string(data), "VmHWM:")
			if !alive {
				peak <- kib >> 10
				return
			}
			_, _ = fmt.Sscan(value, &kib)
			time.Sleep(10 * time.Millisecond)
		}
	}()
	w.Write(gate, "open", "")
	run.Wait()
	if program, _ := buildinfo.ReadFile(testrig.Binary(t, "paddock")); program != nil && strings.Contains(program.String(), "-race=true") {
		mostMiB *= 8 // the detector's shadow memory
	}
	mib := <-peak
	if t.Logf("the plugin's peak: %d MiB", mib); mib == 0 || mib > mostMiB {
		t.Errorf("want at most %d MiB", mostMiB)
	}
	return run
}

func TestEndlessStderr(t *testing.T) {
	t.Parallel()
	run := flood(t, 80, "yes $(printf %0200d 0) | dd bs=64k count=1500 iflag=fullblock >&2; echo last words >&2; exit 3").Want(event.Failure, event.ReasonExitCode)
	if tail := run.Result.StderrTail; len(tail) > 8<<10 || !strings.Contains(tail, "last words") {
		t.Errorf("the tail has %d bytes", len(tail))
	}
}

func TestEndlessLine(t *testing.T) {
	t.Parallel()
	run := flood(t, 390, "dd if=/dev/zero bs=1M count=400; echo; finish after").Want(event.Success, "")
	if run.Result.Output != "after" || !run.Warned("64 MiB") {
		t.Errorf("want a warning, and the next line read\n%s", run)
	}
}

func TestEndlessEvents(t *testing.T) {
	t.Parallel()
	run := flood(t, 100, `yes "$(say $(printf %04000d 0))"`, "--disk", "16m").Want(event.Failure, event.ReasonOutputLimit)
	if size := len(run.Stdout); size < 15<<20 || size > 17<<20 {
		t.Errorf("%d bytes of events", size)
	}
}

func TestEndlessRefusals(t *testing.T) {
	t.Parallel()
	run := flood(t, 100, connector("refused.invalid:443", 64, 1000), connectorMount(t)...).Want(event.Failure, event.ReasonRefusals)
	if count := len(world.Bodies[*event.Egress](run)); count != 10_000 {
		t.Errorf("%d egress events", count)
	}
}

func TestThousandsOfConnections(t *testing.T) {
	t.Parallel()
	var served atomic.Int64
	site := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { served.Add(1) }))
	defer site.Close()
	address := site.Listener.Addr().String()
	flood(t, 200, connector(address, 2000, 1)+" && finish ok", append(connectorMount(t), "--allow", address)...).Want(event.Success, "")
	if served.Load() != 2000 {
		t.Errorf("%d of 2000 were served", served.Load())
	}
}

func connector(address string, atOnce, each int) string {
	return fmt.Sprintf("/connect %s %d %d", address, atOnce, each)
}

func connectorMount(t *testing.T) []string {
	return []string{"--mount", testrig.Binary(t, "connect") + ":/connect"}
}
