package netpolicy

import (
	"errors"
	"io"
	"net"
	"sync"

	"github.com/paddock-run/paddock/internal/errs/panics"
	"github.com/paddock-run/paddock/internal/streams"
)

// tunnel copies both ways until both have ended. Each reader is its connection, or a buffer or filter on it.
func (c *client) tunnel(upstream net.Conn, fromClient, fromUpstream io.Reader) {
	var sending sync.WaitGroup
	defer sending.Wait()
	sending.Go(panics.Handle(func() {
		// An upstream that has stopped reading may have a last reply on its way.
		if err := streams.Copy(upstream, fromClient); err == nil {
			closeWrite(upstream)
		} else if !errors.Is(err, streams.ErrWrite) {
			c.abort()
		}
	}, func(error) { c.abort() }))
	if err := streams.Copy(c.conn, fromUpstream); err != nil {
		c.abort()
		return
	}
	closeWrite(c.conn)
}

// closeWrite tells the peer that nothing more is coming. If the connection is
// broken, whoever reads from it finds out.
func closeWrite(conn net.Conn) {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	} else {
		_ = conn.Close()
	}
}
