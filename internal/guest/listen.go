package guest

import (
	"errors"
	"net"
	"sync"
	"time"

	"github.com/paddock-run/paddock/internal/link"
	"github.com/paddock-run/paddock/internal/streams"
)

// shortageWait is the pause when init is out of descriptors or memory, for now.
const shortageWait = 50 * time.Millisecond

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
				g.forward(conn.(*net.TCPConn))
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

func (g *guest) forward(conn *net.TCPConn) {
	defer conn.Close()
	stream, err := g.link.Open(link.Header{Kind: link.KindConnection, Address: conn.LocalAddr().String()})
	if err != nil {
		return
	}
	defer stream.Close()
	var outbound sync.WaitGroup
	outbound.Go(func() {
		// After a failed write the reply may still be on its way, so only this direction ends.
		if err := streams.Copy(stream, conn); err != nil && !errors.Is(err, streams.ErrWrite) {
			_ = stream.Close()
		}
		_ = stream.CloseWrite()
	})
	if streams.Copy(conn, stream) != nil {
		_ = stream.Close()
		_ = conn.Close()
	}
	_ = conn.CloseWrite()
	outbound.Wait()
}
