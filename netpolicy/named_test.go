package netpolicy

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"
)

func TestForwardNeedsNoRuleAndInspectsNothing(t *testing.T) {
	r := newRig(t, Config{Upstream: Upstream{HTTPS: companyAddr}}, "10.0.0.5")
	r.site = listen(t)
	r.handOver(r.Forward, "DB", 443).say("\x00raw")
	r.accept().hear("\x00raw")
	wantRecorded(r, &r.dials, "10.0.0.5:443")
	wantRecorded(r, &r.verdicts, Verdict{Host: "db", Port: 443, Allowed: true, Rule: RuleForward})
}

func TestARefusedDirectConnectionIsNeverResolved(t *testing.T) {
	r := newSiteRig(t)
	r.handOver(r.ServeDirect, "other.test", 443).hearEOF()
	c := r.handOver(r.ServeDirect, "other.test", 80)
	c.say("GET / HTTP/1.1\n\n")
	if status, body := c.response(); status != http.StatusForbidden || !strings.Contains(body, "--allow other.test") {
		t.Errorf("%d %q", status, body)
	}
	r.wantReasons(ReasonNotListed, ReasonNotListed)
	wantRecorded(r, &r.lookups)
}

func TestAsk(t *testing.T) {
	r := newRig(t, Config{Allow: []string{"site.test"}}, publicAddr)
	var asked []string
	r.Ask = func(_ context.Context, host string, port int) bool {
		record(r, &asked, authority(host, port))
		return host != "no.test"
	}
	for _, line := range []string{
		"CONNECT no.test:443", "CONNECT YES.test.:22", "CONNECT 10.0.0.1:443", "CONNECT 169.254.0.1:80",
		"CONNECT site.test:443", "CONNECT a@b:443", "GET ftp://yes.test/",
	} {
		r.ask(line)
	}
	wantRecorded(r, &asked, "no.test:443", "yes.test:22", "10.0.0.1:443", "169.254.0.1:80")
	wantRecorded(r, &r.lookups, "yes.test.", "site.test.")
	wantRecorded(r, &r.dials, publicAddr+":22", publicAddr+":443")
	r.wantReasons(ReasonNotListed, ReasonUnreachable, ReasonPrivateAddress, ReasonReservedAddress, ReasonUnreachable, ReasonBadName, ReasonBadRequest)
	if v := r.verdicts[1]; !v.Allowed || v.Rule != RuleApproved {
		t.Errorf("%+v", v)
	}
}

func TestPorts(t *testing.T) {
	p := must(NewPolicy(Config{Allow: []string{"*.site.test", "a.site.test:22", "a.site.test:443", "b.test:5432"}}))
	for host, want := range map[string][]int{"A.site.test.": {22, 80, 443}, "b.test": {5432}, "site.test": nil, "a b.site.test": nil} {
		if got := p.Ports(host); !slices.Equal(got, want) {
			t.Errorf("%s: %v, want %v", host, got, want)
		}
	}
}
