package netpolicy

import (
	"net"
	"net/netip"
	"slices"
)

// A class says what it takes for an allowed name to be dialled at an address.
type class int

const (
	reserved class = iota // the operator must name the address
	private               // naming it, or AllowPrivate
	public                // nothing more
)

// ranges is searched in order; an address in none of them is reserved.
var ranges = []struct {
	prefix netip.Prefix
	class  class
}{
	// Cloud metadata services hand out the machine's credentials. These lie outside link-local space.
	{netip.MustParsePrefix("100.100.100.200/32"), reserved}, // Alibaba Cloud
	{netip.MustParsePrefix("168.63.129.16/32"), reserved},   // Azure's platform address
	{netip.MustParsePrefix("fd00:ec2::/32"), reserved},      // AWS
	{netip.MustParsePrefix("fd20:ce::254/128"), reserved},   // Google Cloud

	{netip.MustParsePrefix("0.0.0.0/8"), reserved},       // RFC 1122, "this network": 0.0.0.0 reaches loopback
	{netip.MustParsePrefix("10.0.0.0/8"), private},       // RFC 1918
	{netip.MustParsePrefix("100.64.0.0/10"), private},    // RFC 6598, carrier-grade NAT and mesh VPNs
	{netip.MustParsePrefix("127.0.0.0/8"), private},      // RFC 1122, loopback
	{netip.MustParsePrefix("169.254.0.0/16"), reserved},  // RFC 3927, link-local: most metadata services
	{netip.MustParsePrefix("172.16.0.0/12"), private},    // RFC 1918
	{netip.MustParsePrefix("192.0.0.0/24"), reserved},    // RFC 6890, protocol assignments
	{netip.MustParsePrefix("192.0.2.0/24"), reserved},    // RFC 5737, documentation
	{netip.MustParsePrefix("192.88.99.0/24"), reserved},  // RFC 7526, former 6to4 relays
	{netip.MustParsePrefix("192.168.0.0/16"), private},   // RFC 1918
	{netip.MustParsePrefix("198.18.0.0/15"), private},    // RFC 2544, benchmarking: some VPN clients map names into it
	{netip.MustParsePrefix("198.51.100.0/24"), reserved}, // RFC 5737, documentation
	{netip.MustParsePrefix("203.0.113.0/24"), reserved},  // RFC 5737, documentation
	{netip.MustParsePrefix("224.0.0.0/4"), reserved},     // RFC 5771, multicast
	{netip.MustParsePrefix("240.0.0.0/4"), reserved},     // RFC 1112, future use, and broadcast (RFC 919)
	{netip.MustParsePrefix("0.0.0.0/0"), public},

	{netip.MustParsePrefix("::1/128"), private},        // RFC 4291, loopback
	{netip.MustParsePrefix("fc00::/7"), private},       // RFC 4193, unique local
	{netip.MustParsePrefix("2001::/23"), reserved},     // RFC 2928, protocol assignments, with Teredo (RFC 4380)
	{netip.MustParsePrefix("2001:db8::/32"), reserved}, // RFC 3849, documentation
	{netip.MustParsePrefix("3fff::/20"), reserved},     // RFC 9637, documentation
	// RFC 3587, global unicast. Outside it lie the unspecified, IPv4-compatible, link-local and
	// multicast addresses (RFC 4291), site-local ones (RFC 3879) and local-use NAT64 (RFC 8215).
	{netip.MustParsePrefix("2000::/3"), public},
}

var (
	nat64     = netip.MustParsePrefix("64:ff9b::/96") // RFC 6052
	sixToFour = netip.MustParsePrefix("2002::/16")    // RFC 3056
)

// classify takes an unmapped address and this machine's own addresses.
func classify(addr netip.Addr, own []netip.Addr) class {
	carried := embeddedIPv4(addr)
	for _, r := range ranges {
		if r.prefix.Contains(carried) { // never true of an address with a zone
			if r.class == public && (slices.Contains(own, addr) || slices.Contains(own, carried)) {
				return private
			}
			return r.class
		}
	}
	return reserved
}

// embeddedIPv4 returns the address that a translator would pass addr's packets to, or addr.
func embeddedIPv4(addr netip.Addr) netip.Addr {
	b := addr.As16()
	switch {
	case nat64.Contains(addr):
		return netip.AddrFrom4([4]byte(b[12:]))
	case sixToFour.Contains(addr):
		return netip.AddrFrom4([4]byte(b[2:6]))
	}
	return addr
}

func interfaceAddrs() ([]netip.Addr, error) {
	nets, err := net.InterfaceAddrs()
	var addrs []netip.Addr
	for _, n := range nets {
		if ipNet, ok := n.(*net.IPNet); ok {
			addr, _ := netip.AddrFromSlice(ipNet.IP)
			addrs = append(addrs, addr.Unmap())
		}
	}
	return addrs, err
}
