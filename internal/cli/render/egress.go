package render

import (
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/netpolicy"
	"github.com/paddock-run/paddock/netpolicy/rule"
)

const maxAllowFlags = 50

// allowFlags are the --allow flags for the hosts that a run was refused.
type allowFlags []string

func (a *allowFlags) note(e *event.Egress) {
	flag := AllowFlag(e.Host, e.Port)
	if e.Reason == netpolicy.ReasonNotListed && !e.Brokered && flag != "" && len(*a) < maxAllowFlags && !slices.Contains(*a, flag) {
		*a = append(*a, flag)
	}
}

func destination(e *event.Egress) string {
	if e.Port == 0 {
		return e.Host
	}
	return net.JoinHostPort(e.Host, strconv.Itoa(e.Port))
}

// AllowFlag returns the flag that allows a host, safe to paste into a shell. It is empty if no rule can name the host.
func AllowFlag(host string, port int) string {
	parsed, err := rule.ParseHost(host)
	if err != nil {
		return ""
	}
	text := rule.For(parsed, port).String()
	if strings.Contains(text, "[") {
		text = "'" + text + "'"
	}
	return "--allow " + text
}
