package netpolicy

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
)

func TestPublicOpensOnlyPublicAddresses(t *testing.T) {
	for reason, list := range edges {
		for _, addr := range strings.Fields(list) {
			r := newRig(t, Config{Public: true, AllowPrivate: true}, addr)
			r.OwnAddrs = func() ([]netip.Addr, error) { return addrs("8.8.4.4", "2600::5", "169.254.0.0"), nil }
			literal := netip.AddrPortFrom(addrs(addr)[0], 8443)
			r.ask("CONNECT any.test:8443")
			r.ask("CONNECT " + strings.ReplaceAll(literal.String(), "%", "%25"))
			if dialled := netip.AddrPortFrom(literal.Addr().Unmap(), 8443).String(); reason == "" {
				wantRecorded(r, &r.dials, dialled, dialled)
			} else {
				wantRecorded(r, &r.dials)
			}
		}
	}
}

func TestWhatPublicLeavesToOtherRules(t *testing.T) {
	config := Config{
		Public: true, AllowPrivate: true, Allow: []string{"listed.test"}, Brokered: []string{"provider.test"},
		Hosts: map[string]netip.Addr{"mirror": netip.MustParseAddr("10.0.0.2")},
	}
	for target, dials := range map[string][]string{"listed.test": {"10.0.0.1:443"}, "mirror": {"10.0.0.2:443"}, "other.test": nil} {
		r := newRig(t, config, "10.0.0.1")
		r.ask("CONNECT " + target + ":443")
		wantRecorded(r, &r.dials, dials...)
	}
	policy := must(NewPolicy(config))
	for _, host := range []string{"provider.test", "intranet", "10.0.0.1"} {
		if policy.Decide(host, 443).Allowed || len(policy.Ports(host)) > 0 {
			t.Errorf("%s is allowed", host)
		}
	}
	if v := policy.Decide("any.test", 22); v.Rule != RulePublic || !slices.Equal(policy.Ports("any.test"), []int{80, 443}) {
		t.Errorf("got %+v and the ports %v", v, policy.Ports("any.test"))
	}
}
