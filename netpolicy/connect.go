package netpolicy

import (
	"context"
	"errors"
	"fmt"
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

// Forward joins conn to a service that the operator named, with no rule, address guard,
// inspection or company proxy. It reports one Verdict, and treats conn as Serve does.
func (p *Proxy) Forward(ctx context.Context, conn net.Conn, host string, port int) {
	p.withClient(ctx, conn, func(ctx context.Context, c *client) {
		target, v := p.policy().decide(host, port)
		if v.malformed() {
			p.report(v)
			return
		}
		v.Allowed, v.Rule = true, RuleForward
		dialCtx, cancel := context.WithTimeout(ctx, connectTimeout)
		var upstream net.Conn
		upstream, v.Reason = p.dialNamedDirectly(dialCtx, target, port)
		cancel()
		p.report(v)
		if upstream != nil {
			defer closeWith(ctx, upstream)()
			c.tunnel(upstream, c.in, upstream)
		}
	})
}

// DialNamed connects to a server that the operator named, with no rule, address guard or
// Verdict. scheme, "http" or "https", picks the company proxy. TLS is left to the caller.
func (p *Proxy) DialNamed(ctx context.Context, scheme, host string, port int) (net.Conn, error) {
	target, v := p.policy().decide(host, port)
	if v.malformed() || scheme != "http" && scheme != "https" {
		return nil, fmt.Errorf("%s://%s is not an http or https server", printable(scheme), v.authority())
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	var conn net.Conn
	if via := p.policy().companyProxyFor(scheme, target, port); via != nil {
		conn, v.Reason = p.tunnelThrough(ctx, via, v.authority())
	} else {
		conn, v.Reason = p.dialNamedDirectly(ctx, target, port)
	}
	if conn == nil {
		return nil, fmt.Errorf("connect to %s: %s", v.authority(), failures[v.Reason])
	}
	return conn, nil
}

// dialNamedDirectly returns a connection, or the reason why there is none.
func (p *Proxy) dialNamedDirectly(ctx context.Context, host rule.Host, port int) (net.Conn, string) {
	addrs, err := p.lookupNamed(ctx, host)
	if err != nil || len(addrs) == 0 {
		return nil, ReasonUnresolved
	}
	return p.dialAny(ctx, addrs, port)
}

// lookupNamed resolves a name as the operator's own programs would, search domains included.
func (p *Proxy) lookupNamed(ctx context.Context, host rule.Host) ([]netip.Addr, error) {
	if addr, ok := host.Addr(); ok {
		return []netip.Addr{addr}, nil
	}
	if addr, ok := p.policy().hosts[host]; ok {
		return []netip.Addr{addr}, nil
	}
	if isLocalhost(host) { // RFC 6761, section 6.3
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}, nil
	}
	if p.Lookup != nil {
		return p.Lookup(ctx, host.String()+".")
	}
	addrs, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host.String())
	for i := range addrs {
		addrs[i] = addrs[i].Unmap()
	}
	return addrs, err
}
