package engine

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/text/redact"
	"github.com/paddock-run/paddock/netpolicy"
)

const (
	// These are on ports that a project's own test servers are unlikely to want.
	proxyAddress  = "127.0.0.1:18642"
	brokerAddress = "127.0.0.1:18643"
	mcpAddress    = "127.0.0.1:18644"
	// maxRefusals ends a run, since leaving refusals out of the events would hide the one that matters.
	maxRefusals = 10_000
)

// network is a run's side of the sandbox's loopback.
type network struct {
	proxy *netpolicy.Proxy
	// services are by address. They are all offered before the link opens.
	services  map[string]func(context.Context, net.Conn)
	refusals  atomic.Int64
	questions questions
	asked     asked
	// egressGate keeps a connection's event from coming before started.
	egressGate sync.RWMutex
}

func (p *plan) planEgress() error {
	if err := errors.Join(p.checkForwards(), p.checkTrust()); err != nil {
		return err
	}
	return p.planPolicy(p.launch.Allow)
}

func (p *plan) planPolicy(adapterRules []string) (err error) {
	config := netpolicy.Config{
		Allow: slices.Concat(adapterRules, p.Allow), AllowPrivate: p.AllowPrivate, Hosts: map[string]netip.Addr{}, CACerts: []byte(p.CACerts),
		Brokered: p.brokered.hosts(),
	}
	if proxy := p.Caller.Proxy; proxy != nil && !p.onHost() {
		config.Upstream = netpolicy.Upstream(*proxy)
		p.noteProxyPasswords(proxy.HTTP, proxy.HTTPS)
	}
	for name, address := range p.AddHosts {
		if config.Hosts[name], err = netip.ParseAddr(strings.Trim(address, "[]")); err != nil {
			return fmt.Errorf("--add-host %s:%s: %[2]q is not an IP address", name, address)
		}
	}
	p.rules = config
	if p.policy, err = netpolicy.NewPolicy(config); err != nil {
		return err
	}
	for _, host := range config.Brokered {
		if len(p.policy.Ports(host)) > 0 {
			p.note("%s is on the allowlist, so the harness can call the provider there with a key of its own, past the key broker's caps and checks", host)
		}
	}
	for _, problem := range p.policy.UnusableProxies() {
		p.notes = append(p.notes, fmt.Sprintf("connections that need the company proxy will fail. %v", problem))
	}
	return nil
}

func (p *plan) noteProxyPasswords(proxies ...string) {
	for _, proxy := range proxies {
		for _, password := range redact.URLPasswords(proxyURL(proxy)) {
			p.secrets.Add(password)
		}
	}
}

func proxyURL(proxy string) string {
	if proxy = strings.TrimSpace(proxy); !strings.Contains(proxy, "://") {
		proxy = "//" + proxy
	}
	return proxy
}

func (r *run) offerEgress() {
	r.proxy = &netpolicy.Proxy{Policy: r.policy, Report: r.reportEgress}
	r.services = map[string]func(context.Context, net.Conn){proxyAddress: r.proxy.Serve}
	if r.Ask {
		r.proxy.Ask, r.asked.decisions = r.askAboutHost, map[string]func() bool{}
	}
	r.offerForwards()
	r.offerBroker()
	r.offerMCP()
}

func (r *run) reportEgress(v netpolicy.Verdict) {
	r.emitEgress(event.Egress{Host: v.Host, Port: v.Port, Allowed: v.Allowed, Rule: v.Rule, Reason: v.Reason, Brokered: r.policy.Brokered(v)})
}

func (r *run) emitEgress(verdict event.Egress) {
	r.egressGate.RLock()
	defer r.egressGate.RUnlock()
	if !verdict.Allowed {
		if count := r.refusals.Add(1); count > maxRefusals {
			return
		} else if count == maxRefusals {
			r.stop(failed(event.ReasonRefusals, fmt.Errorf("the harness was refused %d times: allow what it needs, or turn that traffic off", maxRefusals)))
			r.hurry()
		}
	}
	r.emit(event.FromPaddock, &verdict)
}
