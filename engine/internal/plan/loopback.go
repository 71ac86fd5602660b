package plan

import (
	"cmp"
	"net"
	"slices"
	"strings"

	"github.com/paddock-run/paddock/netpolicy/rule"
)

// noteLoopbackRules warns of a rule that was likely meant as a forward. It refuses nothing, since a client that
// is told to use the proxy does reach this machine by such a rule.
func (d *draft) noteLoopbackRules() {
	for _, text := range slices.Concat(d.req.Allow, d.req.Install.Allow) {
		parsed, err := rule.Parse(text)
		if err != nil {
			continue
		}
		name, port, err := net.SplitHostPort(parsed.String())
		if err != nil {
			name = parsed.String()
		}
		if !slices.Contains([]string{"localhost", "127.0.0.1", "::1", "0.0.0.0"}, name) {
			continue
		}
		port = cmp.Or(port, "80")
		d.warn("the rule %s does not bring this machine's service into the sandbox, which has a localhost of its own: use --forward %s:%s",
			strings.TrimSpace(text), port, net.JoinHostPort(name, port))
	}
}
