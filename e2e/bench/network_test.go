//go:build linux

package bench

import (
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

func nanoseconds(b *testing.B, text string) time.Duration {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	must(b, err)
	return time.Duration(n)
}

// meterInside and meterOutside run one program, so only the path to the server differs.
func meterInside(b *testing.B, w *world.World, adapter, args string, flags ...string) func() time.Duration {
	flags = append(flags, "--add-host", "site.test:127.0.0.1", "--mount", testrig.Binary(b, "meter")+":/meter", adapter, "finish $(/meter "+args+")")
	return func() time.Duration { return nanoseconds(b, w.Run(flags...).Want(event.Success, "").Result.Output) }
}

func meterOutside(b *testing.B, env string, args ...string) func() time.Duration {
	return func() time.Duration {
		cmd := exec.Command(testrig.Binary(b, "meter"), args...)
		cmd.Env = []string{env}
		return nanoseconds(b, output(b, cmd))
	}
}

func BenchmarkDownload(b *testing.B) {
	const size = 500_000_000
	w, block := localWorld(b), make([]byte, size/500)
	port := testrig.Serve(b, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(size))
		for range 500 {
			_, _ = w.Write(block)
		}
	})
	adapter, address, proxy := w.Shell(""), fmt.Sprint("site.test:", port), startTinyproxy(b, w)
	for _, way := range []struct{ method, command string }{{"GET", "download"}, {"CONNECT", "tunnel"}} {
		// Go sends no request for 127.0.0.1 to a proxy, but does for this spelling of it.
		m := medians(5, meterInside(b, w, adapter, way.command+" http://"+address, "--allow", address),
			meterOutside(b, "HTTP_PROXY="+proxy, way.command, fmt.Sprint("http://127.1:", port)))
		rateRow("500 MB by "+way.method, size, m[0], "tinyproxy", m[1], 1.5)
	}
}

func startTinyproxy(b *testing.B, w *world.World) string {
	free, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(b, err)
	must(b, free.Close())
	address := free.Addr().(*net.TCPAddr)
	cmd := exec.Command("tinyproxy", "-d", "-c", w.Write(w.Home, "tinyproxy.conf", fmt.Sprintf("Listen 127.0.0.1\nPort %d\nLogLevel Error\n", address.Port)))
	must(b, cmd.Start())
	b.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	for range 500 {
		if conn, err := net.DialTCP("tcp", nil, address); err == nil {
			must(b, conn.Close())
			return "http://" + address.String()
		}
		time.Sleep(20 * time.Millisecond)
	}
	b.Fatal("tinyproxy does not listen")
	return ""
}

const brokered = `  config: {base_url: {}}
  auth:
    modes:
      api_key:
        env: {MODEL_KEY: "{credential.model_provider}", MODEL_URL: "{config.base_url}"}
        broker:
          upstream: https://provider.test
          header: x-api-key
          routes: [{path: /v1/messages, format: anthropic-messages}]`

func BenchmarkBroker(b *testing.B) {
	w := localWorld(b)
	w.Env["MODEL_KEY"] = "sk-fake-0123456789abcdef"
	port := testrig.Serve(b, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for range 200 {
			time.Sleep(5 * time.Millisecond)
			_, _ = fmt.Fprintf(w, "event: content_block_delta\ndata: {\"sent\":%d,\"type\":\"content_block_delta\",\"delta\":{\"text\":\"word\"}}\n\n", time.Now().UnixNano())
			w.(http.Flusher).Flush()
		}
	})
	m := medians(3, meterInside(b, w, w.Shell(brokered), "chunks $MODEL_URL/v1/messages", "--config", fmt.Sprint("base_url=http://site.test:", port)),
		meterOutside(b, "MODEL_KEY=none", "chunks", fmt.Sprint("http://127.0.0.1:", port)))
	row("A chunk's delay through the broker", round(m[0]), "direct: "+round(m[1]), round(m[0]-m[1])+" more, target under 1ms", m[0]-m[1] < time.Millisecond)
}
