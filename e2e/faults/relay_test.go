//go:build linux

package faults

import (
	"bytes"
	"net"
	"path/filepath"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

// relay stands in front of an engine's socket. It can hold a request back, and freeze the link.
type relay struct {
	socket string

	holding  atomic.Pointer[regexp.Regexp]
	held     atomic.Bool
	released chan struct{}
	release  func()

	link   atomic.Pointer[net.UnixConn] // the plugin's end of the latest
	frozen atomic.Bool
	ended  chan struct{}
}

func newRelay(t *testing.T, engine string) *relay {
	r := &relay{socket: filepath.Join(testrig.TempDir(t), "s"), released: make(chan struct{}), ended: make(chan struct{})}
	r.release = sync.OnceFunc(func() { close(r.released) })
	listener, err := net.Listen("unix", r.socket)
	assert.NoError(t, err)
	t.Cleanup(func() {
		close(r.ended)
		_ = listener.Close()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.serve(client.(*net.UnixConn), engine)
		}
	}()
	return r
}

// hold keeps back each POST whose path ends this way. After release it reaches the engine, even if its sender has died.
func (r *relay) hold(path string) { r.holding.Store(regexp.MustCompile(`^POST \S*` + path + `[? ]`)) }

func (r *relay) serve(client *net.UnixConn, engine string) {
	defer client.Close()
	server, err := net.Dial("unix", engine)
	if err != nil {
		return
	}
	defer server.Close()
	var isLink atomic.Bool
	go func() {
		wasHeld := false
		r.pump(server, client, &isLink, func(data []byte) {
			if bytes.HasPrefix(data, []byte("POST ")) && bytes.Contains(data, []byte("/attach?")) {
				isLink.Store(true)
				r.link.Store(client)
			}
			if pattern := r.holding.Load(); pattern != nil && pattern.Match(data) {
				wasHeld = true
				r.held.Store(true)
				select {
				case <-r.released:
				case <-r.ended:
					_ = server.Close()
				}
			}
		})
		if !wasHeld {
			_ = server.(*net.UnixConn).CloseWrite()
		}
	}()
	r.pump(client, server, &isLink, func([]byte) {})
}

// pump passes on nothing of a frozen link, not even its end.
func (r *relay) pump(to, from net.Conn, isLink *atomic.Bool, see func([]byte)) {
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		if isLink.Load() && r.frozen.Load() {
			<-r.ended
			return
		}
		if err != nil {
			return
		}
		see(buffer[:n])
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
