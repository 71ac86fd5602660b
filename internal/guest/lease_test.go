package guest

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/paddock-run/paddock/internal/link"
	"github.com/paddock-run/paddock/internal/testrig"
)

func TestInitGivesUpOnASilentHost(t *testing.T) {
	testrig.Bubble(t, func(t *testing.T) {
		near, far := net.Pipe()
		go func() { _, _ = io.Copy(io.Discard, far) }()
		g, start := &guest{linked: make(chan struct{})}, time.Now()
		status := exitStatus(g.run(near, nil))
		g.link.Close()
		if waited := time.Since(start); status != link.SilentStatus || waited != 2*time.Minute {
			t.Errorf("status %d after %v, want %d after two minutes", status, waited, link.SilentStatus)
		}
	})
}
