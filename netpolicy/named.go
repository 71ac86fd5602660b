package netpolicy

import (
	"context"
	"fmt"
	"net"
	"net/netip"

	"github.com/paddock-run/paddock/netpolicy/rule"
)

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
