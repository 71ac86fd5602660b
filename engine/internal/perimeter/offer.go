package perimeter

import (
	"context"
	"net"
)

// Offer has serve answer the connections to an address on the sandbox's loopback. It comes before the sandbox opens.
func (p *Perimeter) Offer(address string, serve func(context.Context, net.Conn)) {
	p.services[address] = serve
}
