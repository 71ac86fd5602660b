package engine

import (
	"context"
	"fmt"
	"math"
	"net"
	"strconv"

	"github.com/paddock-run/paddock/netpolicy/rule"
)

const (
	maxForwards = 64
	dnsAddress  = "127.0.0.1:53"
)

func loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

func (p *plan) checkForwards() error {
	if len(p.Forwards) > maxForwards {
		return fmt.Errorf("there are more than %d forwards: reach the rest with --allow", maxForwards)
	}
	taken := map[string]bool{proxyAddress: true, brokerAddress: true, mcpAddress: true, dnsAddress: true}
	for _, forward := range p.Forwards {
		if _, err := rule.ParseHost(forward.Host); err != nil {
			return fmt.Errorf("--forward %d: %w", forward.Port, err)
		}
		if min(forward.Port, forward.HostPort) < 1 || max(forward.Port, forward.HostPort) > math.MaxUint16 {
			return fmt.Errorf("--forward %d:%s:%d: a port is from 1 to 65535", forward.Port, forward.Host, forward.HostPort)
		}
		if taken[loopback(forward.Port)] {
			return fmt.Errorf("--forward %d: paddock or another forward has that port in the sandbox, so choose another", forward.Port)
		}
		taken[loopback(forward.Port)] = true
	}
	return nil
}

func (r *run) offerForwards() {
	for _, forward := range r.Forwards {
		r.services[loopback(forward.Port)] = func(ctx context.Context, conn net.Conn) {
			r.proxy.Forward(ctx, conn, forward.Host, forward.HostPort)
		}
	}
}
