package link

import (
	"io"
	"net"
	"testing"
	"testing/synctest"

	"github.com/paddock-run/paddock/internal/testrig"
)

// withLane also returns the guest's end of the lane's transport.
func withLane(t *testing.T, handle func(Header, *Stream)) (host, guest *Link, transport net.Conn) {
	host, guest = pair(t, handle)
	a, b := net.Pipe()
	host.AddLane(a)
	guest.AddLane(b)
	return host, guest, b
}

func TestOnlyConnectionsTakeTheLane(t *testing.T) {
	testrig.Bubble(t, func(t *testing.T) {
		onLane := make(chan bool)
		_, guest, _ := withLane(t, func(_ Header, s *Stream) { onLane <- s.link.parent != nil })
		for kind, want := range map[Kind]bool{KindConnection: true, KindQuery: false} {
			s, err := guest.Open(Header{Kind: kind})
			must(t, err)
			if got := <-onLane; got != want {
				t.Errorf("a %s on the lane: %v", kind, got)
			}
			must(t, s.Close())
		}
	})
}

func TestALaneEndsWithItsLink(t *testing.T) {
	testrig.Bubble(t, func(t *testing.T) {
		host, guest, _ := withLane(t, func(_ Header, s *Stream) { _, _ = io.Copy(io.Discard, s) })
		s, err := guest.Open(Header{Kind: KindConnection})
		must(t, err)
		host.Close() // which waits for the handler
		_, err = s.Read(make([]byte, 1))
		wantErr(t, err, ErrClosed)
	})
}

func TestGarbageOnTheLaneEndsTheLink(t *testing.T) {
	testrig.Bubble(t, func(t *testing.T) {
		host, _, transport := withLane(t, ignore)
		_, _ = io.WriteString(transport, "not a frame of yamux")
		synctest.Wait()
		wantErr(t, host.Err(), ErrProtocol)
	})
}

func TestALaneAddsNothingToTheBoundOnStreams(t *testing.T) {
	testrig.Bubble(t, func(t *testing.T) {
		host, guest, _ := withLane(t, ignore)
		for _, l := range []*Link{guest, guest.lane.Load()} {
			for range maxStreams/2 + 1 {
				_, _ = l.session.OpenStream()
				synctest.Wait()
			}
		}
		wantErr(t, host.Err(), ErrProtocol)
	})
}
