package guest

import (
	"io"
	"net"
	"sync"
	"time"

	"github.com/paddock-run/paddock/internal/link"
)

// shortageWait is the pause when init is out of descriptors or memory, for now.
const shortageWait = 50 * time.Millisecond

var copyBuffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// listen hands each connection made to address to the host, for as long as init lives. It can be repeated.
func (g *guest) listen(address string) error {
	g.listenMu.Lock()
	defer g.listenMu.Unlock()
	if g.listening[address] {
		return nil
	}
	listener, err := net.Listen("tcp4", address)
	if err != nil {
		return err
	}
	g.listening[address] = true
	go func() {
		for {
			conn := accept(listener)
			g.connections <- struct{}{}
			go func() {
				defer func() { <-g.connections }()
				g.carry(conn.(*net.TCPConn))
			}()
		}
	}()
	return nil
}

func accept(listener net.Listener) net.Conn {
	for {
		if conn, err := listener.Accept(); err == nil {
			return conn
		}
		time.Sleep(shortageWait)
	}
}

func (g *guest) carry(conn *net.TCPConn) {
	defer conn.Close()
	stream, err := g.link.Open(link.Header{Kind: link.KindConnection, Address: conn.LocalAddr().String()})
	if err != nil {
		return
	}
	defer stream.Close()
	var outbound sync.WaitGroup
	outbound.Go(func() {
		// After a failed write the reply may still be on its way, so only this direction ends.
		if readErr, _ := relay(stream, conn); readErr != nil {
			_ = stream.Close()
		}
		_ = stream.CloseWrite()
	})
	if readErr, writeErr := relay(conn, stream); readErr != nil || writeErr != nil {
		_ = stream.Close()
		_ = conn.Close()
	}
	_ = conn.CloseWrite()
	outbound.Wait()
}

// relay copies until src ends or either side breaks, and says which did.
func relay(dst io.Writer, src io.Reader) (readErr, writeErr error) {
	buf := copyBuffers.Get().(*[64 << 10]byte)
	defer copyBuffers.Put(buf)
	for {
		n, err := src.Read(buf[:])
		if n > 0 {
			if _, err := dst.Write(buf[:n]); err != nil {
				return nil, err
			}
		}
		if err == io.EOF {
			return nil, nil
		} else if err != nil {
			return err, nil
		}
	}
}
