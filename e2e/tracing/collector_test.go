package tracing

import (
	"bytes"
	"context"
	"net"
	"os"
	"os/exec"
	"regexp"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

// otel-tui is the OpenTelemetry Collector with a screen for an exporter, so the screen is what the test reads.
func TestTheCollectorsReceiverTakesARun(t *testing.T) {
	program := os.Getenv("PADDOCK_TEST_OTEL_TUI")
	if program == "" {
		t.Skip("set PADDOCK_TEST_OTEL_TUI to the path of otel-tui")
	}
	w, adapter := newUser(t)
	first, second := listen(t), listen(t)
	_, httpPort, _ := net.SplitHostPort(first.Addr().String())
	_, grpcPort, _ := net.SplitHostPort(second.Addr().String())
	assert.NoError(t, first.Close())
	assert.NoError(t, second.Close())

	ctx, stop := context.WithTimeout(t.Context(), 2*time.Minute)
	defer stop()
	cmd := exec.CommandContext(ctx, program, "--host", "127.0.0.1", "--http", httpPort, "--grpc", grpcPort, "--disable-internal-metrics")
	cmd.Env = []string{"TERM=xterm", "LANG=C.UTF-8", "HOME=" + w.Home}
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 50, Cols: 250})
	assert.NoError(t, err)
	defer func() {
		stop()
		_ = cmd.Wait()
		_ = terminal.Close()
	}()

	var screen []byte
	escapes := regexp.MustCompile(`\x1b(\[[0-9;?]*[A-Za-z]|\(B)`)
	await := func(text string) {
		for piece := make([]byte, 64<<10); !bytes.Contains(escapes.ReplaceAll(screen, nil), []byte(text)); {
			n, err := terminal.Read(piece)
			if screen = append(screen, piece[:n]...); err != nil {
				t.Fatalf("otel-tui never showed %q: %s", text, escapes.ReplaceAll(screen, nil))
			}
		}
	}
	await("Traces")
	for _, c := range []struct{ protocol, port, service string }{{"http/protobuf", httpPort, "sent-by-http"}, {"grpc", grpcPort, "CAME_OVER_GRPC"}} {
		address := net.JoinHostPort("127.0.0.1", c.port)
		awaitListener(ctx, t, address)
		w.Env["OTEL_EXPORTER_OTLP_ENDPOINT"], w.Env["OTEL_EXPORTER_OTLP_PROTOCOL"], w.Env["OTEL_SERVICE_NAME"] = "http://"+address, c.protocol, c.service
		if run := w.Run(adapter, showContext).Want(event.Success, ""); run.Stderr != "" {
			t.Fatal(run.Stderr)
		}
		await(c.service)
	}
	await("paddock.")
}

func awaitListener(ctx context.Context, t *testing.T, address string) {
	for ctx.Err() == nil {
		if conn, err := net.Dial("tcp", address); err == nil {
			assert.NoError(t, conn.Close())
			return
		}
		time.Sleep(20 * time.Millisecond)
	}
	t.Fatalf("nothing listens on %s", address)
}
