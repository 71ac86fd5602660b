package link

import (
	"encoding/binary"
	"io"
	"net"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/paddock-run/paddock/internal/testrig"
)

const (
	framePing   = 2
	frameGoAway = 3
	flagFIN     = 4
	flagRST     = 8
)

func frame(kind byte, flags uint16, id, length uint32) []byte {
	header := binary.BigEndian.AppendUint16([]byte{0, kind}, flags)
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(header, id), length)
}

func sized(text string) string {
	return string(binary.BigEndian.AppendUint32(nil, uint32(len(text)))) + text
}

func opening(id uint32, data string) []byte {
	return append(frame(frameData, flagSYN, id, uint32(len(data))), data...)
}

var connection = sized(`{"kind":"connection"}`)

// rawPeer returns a host, and a peer that writes bytes of its own and discards the host's.
func rawPeer(t testing.TB, handle func(Header, *Stream)) (*Link, net.Conn) {
	a, b := net.Pipe()
	go func() { _, _ = io.Copy(io.Discard, b) }()
	host := New(a, Host, DefaultLease, handle)
	t.Cleanup(host.Close)
	return host, b
}

func readOutput(_ Header, s *Stream) { _, _ = ReadOutput(s, func(Channel, []byte) {}) }

var violations = map[string][]byte{
	"text":              []byte("exec format error\n"),
	"a ping":            frame(framePing, flagSYN, 0, 1),
	"a go-away":         frame(frameGoAway, 0, 0, 0),
	"a large frame":     frame(frameData, 0, 2, window+1),
	"a large message":   opening(2, "\x00\x00\x40\x01"),
	"a message of text": opening(2, sized("hello")),
	"a large chunk":     opening(2, connection+"\x01\x00\x01\x00\x01"),
	"another channel":   opening(2, connection+"\x09\x00\x00\x00\x00"),
}

func TestAViolationEndsTheLink(t *testing.T) {
	for name, data := range violations {
		t.Run(name, func(t *testing.T) {
			testrig.Bubble(t, func(t *testing.T) {
				host, peer := rawPeer(t, readOutput)
				for piece := range slices.Chunk(data, 5) {
					_, _ = peer.Write(piece)
				}
				<-host.Done()
				wantErr(t, host.Err(), ErrProtocol)
			})
		})
	}
}

func TestTooManyStreamsEndTheLink(t *testing.T) {
	for name, reuse := range map[string]bool{"new ids": false, "one id, reset each time": true} {
		t.Run(name, func(t *testing.T) {
			testrig.Bubble(t, func(t *testing.T) {
				host, peer := rawPeer(t, func(_ Header, s *Stream) { <-s.link.Done() })
				for n := range uint32(maxStreams + 1) {
					must(t, host.Err())
					if reuse {
						_, _ = peer.Write(frame(frameWindowUpdate, flagRST, 2, 0))
						n = 0
					}
					_, _ = peer.Write(opening(2+2*n, connection))
					synctest.Wait()
				}
				wantErr(t, host.Err(), ErrProtocol)
			})
		})
	}
}

// Whatever arrives, the host must not panic, hang or leave a goroutine.
func FuzzHost(f *testing.F) {
	for _, data := range violations {
		f.Add(data)
	}
	f.Add(slices.Concat(
		opening(2, connection+"\x01"+sized("out")+"\x03"+sized("")+sized(`{"code":1}`)),
		opening(4, sized(`{"kind":"hang_up","stream":2}`)),
		frame(frameWindowUpdate, flagFIN, 2, 0),
	))
	f.Fuzz(func(t *testing.T, data []byte) {
		host, peer := rawPeer(t, readOutput)
		_, _ = peer.Write(data)
		must(t, peer.Close())
		<-host.Done()
		if host.Err() == nil {
			t.Fatal("the link ended with no cause")
		}
	})
}
