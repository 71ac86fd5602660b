// Package names answers a sandbox's DNS queries, for tools that ignore proxy
// variables. A name that may be reached gets a loopback address of its own, so
// a connection to that address says which name was meant. The package does no
// I/O: no query ever causes a lookup outside.
//
// Deprecated: This package is not part of paddock's API. Use package plugin.
package names

import (
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/paddock-run/paddock/netpolicy"
)

// ReasonTooManyNames is the [netpolicy.Verdict] reason of a name past the bound on listeners.
const ReasonTooManyNames = "too_many_names"

// Each name has at least one listener, so these bound names too. They are
// apart so that names nobody allowed cannot crowd out those on the list.
const (
	maxListedListeners   = 1024
	maxUnlistedListeners = 300
)

// maxRemembered bounds the refusals kept. Past it, a new name is reported at each query.
const maxRemembered = 4096

var (
	// askPorts are ssh, http and https. A query names no port, and a listener needs one.
	askPorts = []int{22, 80, 443}
	// Addresses follow this one, far from those that people and systems pick by hand.
	baseAddress = netip.AddrFrom4([4]byte{127, 77, 0, 0})
	localhost   = netip.AddrFrom4([4]byte{127, 0, 0, 1})
)

// A Binding is a name's address, and the ports on which the sandbox should listen there.
type Binding struct {
	Addr  netip.Addr
	Ports []int
}

// A Table holds one run's names. It is safe for concurrent use.
type Table struct {
	policy *netpolicy.Policy
	ask    bool
	report func(netpolicy.Verdict)

	mu               sync.Mutex
	bindings         map[string]Binding
	names            map[netip.Addr]string
	last             netip.Addr
	listed, unlisted int // listeners given out
	reported         map[string]bool
}

// New makes an empty table. With ask, a name that policy does not list gets an
// address too. report gets each refused name once, with port 0.
func New(policy *netpolicy.Policy, ask bool, report func(netpolicy.Verdict)) *Table {
	return &Table{
		policy: policy, ask: ask, report: report, last: baseAddress,
		bindings: map[string]Binding{}, names: map[netip.Addr]string{}, reported: map[string]bool{},
	}
}

// Target says which name and port a connection to address means. It is false
// for any address or port that no answer gave out.
func (t *Table) Target(address string) (name string, port int, ok bool) {
	parsed, err := netip.ParseAddrPort(address)
	if err != nil {
		return "", 0, false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	name, port = t.names[parsed.Addr()], int(parsed.Port())
	return name, port, slices.Contains(t.bindings[name].Ports, port)
}

// bind gives a canonical name its address, or else the reason that it has none.
// Only an address query may take up listeners or be asked about.
func (t *Table) bind(name string, wantsAddress bool) (Binding, string) {
	ports := t.policy.Ports(name)
	listed := len(ports) > 0
	switch {
	case name == "localhost", !listed && strings.HasSuffix(name, ".localhost"): // RFC 6761, section 6.3
		return Binding{Addr: localhost}, ""
	case !listed && (!t.ask || !wantsAddress):
		return Binding{}, netpolicy.ReasonNotListed
	case !wantsAddress:
		return Binding{}, ""
	case t.ask:
		ports = slices.Compact(slices.Sorted(slices.Values(slices.Concat(ports, askPorts))))
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	if binding, ok := t.bindings[name]; ok {
		return binding, ""
	}
	used, limit := &t.unlisted, maxUnlistedListeners
	if listed {
		used, limit = &t.listed, maxListedListeners
	}
	if *used+len(ports) > limit {
		return Binding{}, ReasonTooManyNames
	}
	*used += len(ports)
	t.last = t.last.Next()
	t.bindings[name], t.names[t.last] = Binding{t.last, ports}, name
	return t.bindings[name], ""
}

// refuse reports a name once: a resolver asks for A and AAAA together, and retries.
func (t *Table) refuse(name, reason string) {
	t.mu.Lock()
	again := t.reported[name]
	if len(t.reported) < maxRemembered {
		t.reported[name] = true
	}
	t.mu.Unlock()
	if !again {
		t.report(netpolicy.Verdict{Host: name, Reason: reason})
	}
}
