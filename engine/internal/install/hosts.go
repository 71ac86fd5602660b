package install

import (
	"net"
	"slices"
	"strconv"
	"sync"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/netpolicy"
	"github.com/paddock-run/paddock/netpolicy/rule"
)

// maxHosts bounds each list. A host past it is still in the run's events.
const maxHosts = 256

// hostLog gathers where an install went. It is safe for concurrent use.
type hostLog struct {
	mu      sync.Mutex
	reached []string // each HOST:PORT
	refused []string // each a rule that would allow it
}

func (h *hostLog) note(e event.Egress) {
	h.mu.Lock()
	defer h.mu.Unlock()
	add := func(list *[]string, text string) {
		if len(*list) < maxHosts && !slices.Contains(*list, text) {
			*list = append(*list, text)
		}
	}
	switch host, err := rule.ParseHost(e.Host); {
	case err != nil || e.Rule == netpolicy.RuleForward || e.Brokered:
	case e.Allowed && e.Reason == "":
		add(&h.reached, net.JoinHostPort(e.Host, strconv.Itoa(e.Port)))
	case e.Reason == netpolicy.ReasonNotListed:
		add(&h.refused, rule.For(host, e.Port).String())
	}
}

func (h *hostLog) reachedSoFar() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Sorted(slices.Values(h.reached))
}

// adviseOnRefusals is a sentence to follow the failure of a command, or nothing.
func (h *hostLog) adviseOnRefusals() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.refused) == 0 {
		return ""
	}
	return ". It was refused " + listFew(h.refused) + ": give --install-allow a host that you trust"
}

// stillAllowed drops the hosts that an earlier install reached under rules that this run does not have.
func (in *installer) stillAllowed(hosts []string) []string {
	return slices.DeleteFunc(hosts, func(address string) bool {
		host, portText, _ := net.SplitHostPort(address)
		port, _ := strconv.Atoi(portText)
		return !in.plan.Network.Policy.Decide(host, port).Allowed
	})
}
