package sandbox

import (
	"context"
	"io"
	"net"
	"testing"
	"time"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/link"
	"github.com/paddock-run/paddock/internal/testrig"
)

// muteBox is a container whose init says nothing.
type muteBox struct {
	stream net.Conn
	exit   container.Exit
}

func (b muteBox) Stream() io.ReadWriteCloser { return b.stream }

func (b muteBox) Wait(context.Context) (container.Exit, error) { return b.exit, nil }

func (b muteBox) Remove(context.Context) error { return nil }

func TestALeaseThatRunsOutAtEitherEndIsALostLink(t *testing.T) {
	for name, c := range map[string]struct {
		init  func(net.Conn)
		exit  container.Exit
		after time.Duration
	}{
		"the plugin's": {init: func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }, after: 2 * time.Minute},
		"init's":       {init: func(conn net.Conn) { _ = conn.Close() }, exit: container.Exit{Code: link.SilentStatus}},
	} {
		t.Run(name, func(t *testing.T) {
			testrig.Bubble(t, func(t *testing.T) {
				near, far := net.Pipe()
				go c.init(far)
				l, start := newInitLink(muteBox{near, c.exit}, nil, func(link.Header, *link.Stream) {}), time.Now()
				err := l.ask(link.KindPrepare, link.Prepare{}, new(link.Ready))
				loss := l.Explain(err)
				l.Close()
				if waited := time.Since(start); err == nil || loss.Reason != event.ReasonLinkLost || waited != c.after {
					t.Errorf("%v (%+v) after %v, want link_lost after %v", err, loss, waited, c.after)
				}
			})
		})
	}
}
