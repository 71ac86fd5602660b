package netpolicy

import (
	"errors"
	"io"
	"net"
	"sync"
)

const (
	idleBuffer = 16 << 10
	bulkBuffer = 256 << 10
)

var bulkBuffers = sync.Pool{New: func() any { return new([bulkBuffer]byte) }}

// errWrite says that a copy failed at its destination, not at its source.
var errWrite = errors.New("the peer stopped reading")

// tunnel copies both ways until both have ended. Each reader is its connection, or a buffer or filter on it.
func (c *client) tunnel(upstream net.Conn, fromClient, fromUpstream io.Reader) {
	var sending sync.WaitGroup
	defer sending.Wait()
	sending.Go(func() {
		// An upstream that has stopped reading may have a last reply on its way.
		if err := stream(upstream, fromClient); err == nil {
			closeWrite(upstream)
		} else if !errors.Is(err, errWrite) {
			c.abort()
		}
	})
	if err := stream(c.conn, fromUpstream); err != nil {
		c.abort()
		return
	}
	closeWrite(c.conn)
}

// stream passes on each read at once, until src ends. It holds a large buffer
// only while data comes in bulk, so that a quiet connection stays cheap.
func stream(dst io.Writer, src io.Reader) error {
	small := make([]byte, idleBuffer)
	for {
		n, err := relay(dst, src, small)
		if n == idleBuffer && err == nil {
			large := bulkBuffers.Get().(*[bulkBuffer]byte)
			for n >= idleBuffer && err == nil {
				n, err = relay(dst, src, large[:])
			}
			bulkBuffers.Put(large)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func relay(dst io.Writer, src io.Reader, buf []byte) (int, error) {
	n, err := src.Read(buf)
	if n > 0 {
		if _, err := dst.Write(buf[:n]); err != nil {
			return n, errWrite
		}
	}
	return n, err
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
