package engine

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/paddock-run/paddock/adapters"
	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/netpolicy/broker"
)

// drainTime is how long calls that the harness left behind get to tell their usage.
const drainTime = 2 * time.Second

// brokering is the part of a plan that stays out of the sandbox.
type brokering struct {
	*adapters.Broker
	upstream *url.URL
	key      string
	meter    *broker.Meter // once it is offered
}

// planBroker makes the launch again with a token for the key, if the adapter has a broker for it.
func (p *plan) planBroker() (err error) {
	if p.ProviderTools {
		p.note("--provider-tools lets the provider search, fetch and call other hosts for the harness, so data can leave past the allowlist with no egress event")
	}
	spec := p.launch.Broker
	if spec == nil || p.NoBroker || p.onHost() {
		return nil
	}
	key, token := p.auth.value, "paddock-"+rand.Text()
	upstream, err := broker.ParseUpstream(cmp.Or(p.launch.Config[spec.Knob], spec.Upstream))
	if err != nil {
		return fmt.Errorf("--config %s %w", spec.Knob, err)
	}
	if !httpguts.ValidHeaderFieldValue(key) {
		return errors.New("the API key holds a line break or a control character: copy it again")
	}
	p.hide(token)
	p.inputs.Broker = &adapters.BrokerAccess{URL: "http://" + brokerAddress, Token: token}
	if p.launch, err = p.adapter.Launch(p.inputs); err != nil {
		return err
	}
	p.brokered = &brokering{Broker: spec, upstream: upstream, key: key}
	// Only a server of the user's choice may do without a key.
	if key != "" || p.brokered.hasOwnUpstream() {
		p.auth.value, p.auth.from = token, cmp.Or(map[bool]string{true: "no key"}[key == ""], p.auth.from)
	}
	return p.keepKeyOut(key, token)
}

// relaunch fills in the adapter's templates again, after a change to the inputs.
func (p *plan) relaunch() error {
	launch, err := p.adapter.Launch(p.inputs)
	if err != nil {
		return err
	}
	if p.launch = launch; p.brokered == nil {
		return nil
	}
	return p.keepKeyOut(p.brokered.key, p.inputs.Broker.Token)
}

func (b *brokering) hasOwnUpstream() bool { return b.upstream.String() != b.Upstream }

// hosts are the provider's, and that of a gateway in front of it.
func (b *brokering) hosts() []string {
	if b == nil {
		return nil
	}
	hosts := []string{b.upstream.Hostname()}
	if declared, err := broker.ParseUpstream(b.Upstream); err == nil {
		hosts = append(hosts, declared.Hostname())
	}
	return slices.Compact(hosts)
}

// keepKeyOut covers what the request itself passes to the harness.
func (p *plan) keepKeyOut(key, token string) error {
	p.Env = maps.Clone(p.Env)
	for _, name := range slices.Sorted(maps.Keys(p.Env)) {
		switch own := p.launch.Env[name]; {
		case strings.Contains(own, p.inputs.Broker.URL):
			return fmt.Errorf("--env %s would lead the harness past the key broker: use --config %s=URL, or add --no-broker", name, p.brokered.Knob)
		case strings.Contains(own, token):
			delete(p.Env, name)
		}
	}
	if p.secrets.Text(key) == key {
		return nil // a placeholder such as "local" is no secret, and may be part of anything
	}
	swap := strings.NewReplacer(key, token).Replace
	for _, texts := range []map[string]string{p.Env, p.launch.Env, p.launch.Files} {
		for name, text := range texts {
			texts[name] = swap(text)
		}
	}
	for i, arg := range p.launch.Argv {
		p.launch.Argv[i] = swap(arg)
	}
	p.launch.Stdin = swap(p.launch.Stdin)
	return nil
}

func (r *run) offerBroker() {
	b := r.brokered
	if b == nil {
		return
	}
	b.meter = &broker.Meter{
		Caps: r.caps(), Prices: r.prices(),
		Emit: func(body event.Body) {
			if warning, ok := body.(*event.Warning); !ok || !slices.Contains(r.notes, warning.Text) {
				r.emit(event.FromPaddock, body)
			}
		},
		Stop: func(excess broker.Excess) { r.stop(exceeded(&excess)) },
	}
	config := broker.Config{
		Upstream: b.upstream, Key: b.key, Token: r.inputs.Broker.Token, Header: b.Header, Prefix: b.Prefix,
		PassHeaders: b.PassHeaders, PassQuery: b.PassQuery, Dial: r.proxy.DialNamed, CACerts: []byte(r.CACerts), Meter: b.meter,
		Report: r.emitEgress,
	}
	for _, route := range b.Routes {
		served := broker.Route{Method: route.Method, Path: route.Path, Usage: (*broker.UsageRules)(route.Rules())}
		if !r.ProviderTools {
			served.Refuse = (*broker.RequestRules)(route.RequestRules())
		}
		config.Routes = append(config.Routes, served)
	}
	server := broker.New(config)
	r.services[brokerAddress] = server.Serve
	r.onTeardown(func() error {
		server.Close(map[bool]time.Duration{true: drainTime}[r.stopped() != cancelled])
		return nil
	})
}
