package netpolicy

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/paddock-run/paddock/internal/errs/panics"
	"github.com/paddock-run/paddock/netpolicy/rule"
)

const (
	connectTimeout = 30 * time.Second       // the lookup and all dials together
	attemptDelay   = 250 * time.Millisecond // RFC 8305, section 5
)

// resolve returns nothing if the lookup fails.
func (p *Proxy) resolve(ctx context.Context, host rule.Host) []netip.Addr {
	if addr, ok := host.Addr(); ok {
		return []netip.Addr{addr}
	}
	lookup := p.Lookup
	if lookup == nil {
		lookup = systemLookup
	}
	// Rooted, so that no search domain turns the allowed name into another.
	found, err := lookup(ctx, host.String()+".")
	if err != nil {
		return nil
	}
	return found
}

func (p *Proxy) ownAddrs() ([]netip.Addr, error) {
	if p.OwnAddrs != nil {
		return p.OwnAddrs()
	}
	return interfaceAddrs()
}

// dialAny returns a connection to one of addrs, or the reason why there is none.
func (p *Proxy) dialAny(ctx context.Context, addrs []netip.Addr, port int) (net.Conn, string) {
	if conn := p.dialFirst(ctx, interleave(addrs), uint16(port)); conn != nil { //nolint:gosec // the range has been checked
		return conn, ""
	}
	return nil, ReasonUnreachable
}

func systemLookup(ctx context.Context, rooted string) ([]netip.Addr, error) {
	// A rooted name of one label does not match its line in /etc/hosts, and
	// unrooted it would be searched for. So ask for it unrooted with DNS shut off.
	if name := strings.TrimSuffix(rooted, "."); !strings.Contains(name, ".") {
		hostsFile := net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
			return nil, errors.ErrUnsupported
		}}
		if addrs, err := hostsFile.LookupNetIP(ctx, "ip", name); err == nil {
			return addrs, nil
		}
	}
	return net.DefaultResolver.LookupNetIP(ctx, "ip", rooted)
}

// interleave alternates the address families, so that a dead one costs one attemptDelay.
func interleave(addrs []netip.Addr) []netip.Addr {
	var first, other, mixed []netip.Addr
	for _, addr := range addrs {
		if addr.Is4() == addrs[0].Is4() {
			first = append(first, addr)
		} else {
			other = append(other, addr)
		}
	}
	for i := range addrs {
		if i < len(first) {
			mixed = append(mixed, first[i])
		}
		if i < len(other) {
			mixed = append(mixed, other[i])
		}
	}
	return mixed
}

// dialFirst returns the first connection made, or nil. It starts on the next
// address when an attempt fails or has taken attemptDelay.
func (p *Proxy) dialFirst(ctx context.Context, addrs []netip.Addr, port uint16) net.Conn {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var winner net.Conn
	results := make(chan net.Conn)
	for pending := 0; ; {
		var next <-chan time.Time
		if len(addrs) > 0 && ctx.Err() == nil {
			target := netip.AddrPortFrom(addrs[0], port)
			go panics.Handle(func() { results <- p.dial(ctx, target) }, func(error) { results <- nil })()
			addrs, pending, next = addrs[1:], pending+1, time.After(attemptDelay)
		}
		if pending == 0 {
			return winner
		}
		select {
		case <-next:
		case conn := <-results:
			pending--
			if conn != nil && winner == nil {
				winner = conn
				cancel()
			} else if conn != nil {
				_ = conn.Close()
			}
		}
	}
}

// dial returns nil on failure.
func (p *Proxy) dial(ctx context.Context, target netip.AddrPort) net.Conn {
	var conn net.Conn
	var err error
	if p.Dial != nil {
		conn, err = p.Dial(ctx, target)
	} else {
		conn, err = new(net.Dialer).DialContext(ctx, "tcp", target.String())
	}
	if err != nil {
		return nil
	}
	return conn
}
