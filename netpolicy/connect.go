package netpolicy

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/paddock-run/paddock/netpolicy/rule"
)

const (
	connectTimeout = 30 * time.Second       // the lookup and all dials together
	attemptDelay   = 250 * time.Millisecond // RFC 8305, section 5
)

// connect takes a verdict that allows host by name. It returns the final
// verdict and, unless that has a Reason, a connection.
func (p *Proxy) connect(ctx context.Context, host rule.Host, v Verdict) (net.Conn, Verdict) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	addrs, v := p.addresses(ctx, host, v)
	if v.Reason != "" {
		return nil, v
	}
	conn := p.dialFirst(ctx, interleave(addrs), uint16(v.Port)) //nolint:gosec // decide checked the range
	if conn == nil {
		v.Reason = ReasonUnreachable
	}
	return conn, v
}

// addresses returns those of host's addresses that may be dialled.
func (p *Proxy) addresses(ctx context.Context, host rule.Host, v Verdict) ([]netip.Addr, Verdict) {
	if addr, ok := host.Addr(); ok { // only an IP rule matches a literal
		return []netip.Addr{addr}, v
	}
	if addr, ok := p.Policy.hosts[host]; ok {
		return []netip.Addr{addr}, v
	}
	lookup, ownAddrs := p.Lookup, p.OwnAddrs
	if lookup == nil {
		lookup = systemLookup
	}
	if ownAddrs == nil {
		ownAddrs = interfaceAddrs
	}
	// Rooted, so that no search domain turns the allowed name into another.
	found, err := lookup(ctx, host.String()+".")
	if err != nil || len(found) == 0 {
		v.Reason = ReasonUnresolved
		return nil, v
	}
	own, err := ownAddrs()
	if err != nil { // any address might be this machine's
		v.Reason = ReasonUnreachable
		return nil, v
	}

	var usable []netip.Addr
	reason := ReasonReservedAddress
	for _, addr := range found {
		addr = addr.Unmap()
		switch class := classify(addr, own); {
		case class == public, class == private && p.Policy.allowPrivate, p.Policy.hasIPRule(addr, v.Port):
			usable = append(usable, addr)
		case class == private:
			reason = ReasonPrivateAddress
		}
	}
	if len(usable) == 0 {
		return nil, v.refused(reason)
	}
	return usable, v
}

func (p *Policy) hasIPRule(addr netip.Addr, port int) bool {
	return p.Decide(addr.String(), port).Allowed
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
			go func() { results <- p.dial(ctx, target) }()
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
