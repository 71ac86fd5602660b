package guest

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"strconv"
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
	streams.Splice(conn, stream)
}

// dial carries a connection from the host to a server in the sandbox, which may have taken localhost to mean either address.
func dial(order link.Dial, s *link.Stream) {
	conn, err := net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(order.Port)})
	if err != nil {
		if conn, _ = net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.IPv6loopback, Port: int(order.Port)}); conn == nil {
			_ = s.Send(link.Judge(err))
			return
		}
	}
	defer conn.Close()
	if s.Send(link.Verdict{}) == nil {
		streams.Splice(conn, s)
	}
}

const (
	// resolvers is how many queries are in flight over UDP, and how many over TCP. More wait in the kernel.
	resolvers = 4
	// resolverIdle frees a place that a silent TCP client holds.
	resolverIdle = 5 * time.Second
)

// serveDNS relays queries to the host, unread, for as long as init lives.
func (g *guest) serveDNS(address string) error {
	datagrams, udpErr := net.ListenPacket("udp4", address)
	listener, tcpErr := net.Listen("tcp4", address)
	if err := errors.Join(udpErr, tcpErr); err != nil {
		return err
	}
	for range resolvers {
		go g.resolveDatagrams(datagrams)
		go func() {
			for {
				g.resolveStream(accept(listener))
			}
		}()
	}
	return nil
}

func (g *guest) resolveDatagrams(conn net.PacketConn) {
	query := make([]byte, link.MaxQuery)
	for {
		n, client, err := conn.ReadFrom(query)
		if err != nil {
			time.Sleep(shortageWait)
		} else if reply := g.resolve(query[:n]); len(reply) > 0 {
			_, _ = conn.WriteTo(reply, client)
		}
	}
}

// resolveStream serves DNS over TCP, where each message follows its length.
func (g *guest) resolveStream(conn net.Conn) {
	defer conn.Close()
	for {
		_ = conn.SetReadDeadline(time.Now().Add(resolverIdle))
		var size uint16
		if binary.Read(conn, binary.BigEndian, &size) != nil || size > link.MaxQuery {
			return
		}
		query := make([]byte, size)
		if _, err := io.ReadFull(conn, query); err != nil {
			return
		}
		reply := g.resolve(query)
		if len(reply) == 0 {
			return
		}
		_ = conn.SetWriteDeadline(time.Now().Add(resolverIdle))
		if _, err := conn.Write(slices.Concat(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply)); err != nil {
			return
		}
	}
}

// resolve returns the host's reply once the address in it is listened on.
func (g *guest) resolve(query []byte) []byte {
	stream, err := g.link.Open(link.Header{Kind: link.KindQuery})
	if err != nil {
		return nil
	}
	defer stream.Close()
	var answer link.Answer
	if stream.Send(link.Query{Message: query}) != nil || stream.Receive(&answer) != nil {
		return nil
	}
	for _, port := range answer.Ports {
		// The harness may hold one port on every address. The name's other ports still work.
		_ = g.listen(net.JoinHostPort(answer.Address, strconv.Itoa(port)))
	}
	return answer.Message
}
