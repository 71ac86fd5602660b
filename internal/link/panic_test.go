package link

import (
	"errors"
	"net"
	"testing"

	"github.com/paddock-run/paddock/internal/errs/panics"
)

func TestAHandlersPanicEndsOnlyItsLink(t *testing.T) {
	near, far := net.Pipe()
	host := New(near, Host, DefaultLease, func(Header, *Stream) { panic("a bug") })
	defer host.Close()
	guest := New(far, Guest, DefaultLease, func(Header, *Stream) {})
	defer guest.Close()
	stream, err := guest.Open(Header{Kind: KindConnection})
	if err == nil {
		defer stream.Close()
	}
	<-host.Done()
	if err := host.Err(); !errors.Is(err, panics.ErrPanic) {
		t.Errorf("the link ended with %v", err)
	}
}
