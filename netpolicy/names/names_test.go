package names

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/paddock-run/paddock/netpolicy"
)

const (
	a, aaaa, txt, ptr = dnsmessage.TypeA, dnsmessage.TypeAAAA, dnsmessage.TypeTXT, dnsmessage.TypePTR
	found, absent     = dnsmessage.RCodeSuccess, dnsmessage.RCodeNameError
)

type rig struct {
	*Table
	t       *testing.T
	reports []netpolicy.Verdict
}

func newRig(t *testing.T, ask bool) *rig {
	policy, err := netpolicy.NewPolicy(netpolicy.Config{Allow: []string{"site.test", "site.test:8443", "*.wild.test:22", "192.0.2.1"}})
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{t: t}
	r.Table = New(policy, ask, func(v netpolicy.Verdict) { r.reports = append(r.reports, v) })
	return r
}

// query is made by hand, since dnsmessage refuses to write some of these labels.
func query(kind dnsmessage.Type, labels ...string) []byte {
	wire := []byte{0x12, 0x34, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0}
	for _, label := range labels {
		wire = append(append(wire, byte(len(label))), label...)
	}
	return append(binary.BigEndian.AppendUint16(append(wire, 0), uint16(kind)), 0, 1)
}

// ask checks the reply's code, and returns the address in it, if any, with the ports to listen on.
func (r *rig) ask(name string, kind dnsmessage.Type, want dnsmessage.RCode) (netip.Addr, []int) {
	r.t.Helper()
	sent := query(kind, strings.Split(name, ".")...)
	wire, binding := r.Answer(sent)
	var reply dnsmessage.Message
	if err := reply.Unpack(wire); err != nil || reply.RCode != want || reply.ID != 0x1234 || !bytes.HasPrefix(wire[headerBytes:], sent[headerBytes:]) {
		r.t.Fatalf("%q %v: want %v and the same question, got %+v, %v", name, kind, want, reply, err)
	}
	if len(reply.Answers) == 0 {
		return netip.Addr{}, binding.Ports
	}
	return netip.AddrFrom4(reply.Answers[0].Body.(*dnsmessage.AResource).A), binding.Ports
}

func (r *rig) wantReports(want ...string) {
	r.t.Helper()
	var got []string
	for _, v := range r.reports {
		got = append(got, v.Host+" "+v.Reason)
		if v.Allowed || v.Port != 0 {
			r.t.Errorf("%+v is not a refusal with port 0", v)
		}
	}
	if !slices.Equal(got, want) {
		r.t.Errorf("reported %q, want %q", got, want)
	}
}

func TestAnAllowedNameKeepsAnAddressOfItsOwn(t *testing.T) {
	r := newRig(t, false)
	site, ports := r.ask("site.test", a, found)
	other, _ := r.ask("x.wild.test", a, found)
	again, _ := r.ask("SiTe.TEST", a, found)
	if !site.IsLoopback() || site == localhost || site != again || site == other || !slices.Equal(slices.Sorted(slices.Values(ports)), []int{80, 443, 8443}) {
		t.Errorf("site.test is %v on %v and then %v, and another name is %v", site, ports, again, other)
	}
	for _, kind := range []dnsmessage.Type{aaaa, txt, dnsmessage.TypeMX} {
		if addr, _ := r.ask("site.test", kind, found); addr.IsValid() {
			t.Errorf("%v has an answer", kind)
		}
	}
	if name, port, ok := r.Target(site.String() + ":8443"); !ok || name != "site.test" || port != 8443 {
		t.Errorf("the address leads to %s:%d, %v", name, port, ok)
	}
	for _, address := range []string{site.String() + ":22", other.Next().String() + ":80", "127.0.0.1:80", "site.test:80", ""} {
		if _, _, ok := r.Target(address); ok {
			t.Errorf("%q was never given out, but leads somewhere", address)
		}
	}
	r.wantReports()
}

func TestARefusedNameIsReportedOnce(t *testing.T) {
	r := newRig(t, false)
	r.ask("wild.test", a, absent)
	r.ask("WILD.test", aaaa, absent)
	r.ask("data.other.test", txt, absent)
	r.ask("site.test.other.test", aaaa, absent)
	r.wantReports("wild.test not_listed", "data.other.test not_listed", "site.test.other.test not_listed")
}

func TestBadNames(t *testing.T) {
	r := newRig(t, false)
	for _, name := range []string{"\x1b[2J.wild.test", "site.test\x00", "\uff53ite.test", "192.0.2.1"} {
		r.ask(name, a, absent)
	}
	for _, labels := range [][]string{{"site.test"}, {"x.wild", "test"}} {
		if reply, binding := r.Answer(query(a, labels...)); binding.Addr.IsValid() || reply[3]&0xf == 0 {
			t.Errorf("the labels %q were taken for an allowed name", labels)
		}
	}
	r.wantReports(`\027\0912j.wild.test bad_name`, `site.test\000 bad_name`, `\239\189\147ite.test bad_name`, "192.0.2.1 bad_name",
		`site\046test bad_name`, `x\046wild.test bad_name`)
}

func TestLoopbackIsNotEgress(t *testing.T) {
	r := newRig(t, true)
	for _, name := range []string{"localhost", "app.localhost"} {
		if addr, ports := r.ask(name, a, found); addr != localhost || ports != nil {
			t.Errorf("%s is %v, with listeners on %v", name, addr, ports)
		}
	}
	r.ask("1.0.77.127.in-addr.arpa", ptr, absent)
	r.ask("data.0.77.127.in-addr.arpa", ptr, found)
	r.wantReports("data.0.77.127.in-addr.arpa not_listed")
}

func TestAskGivesAnUnlistedNameAnAddress(t *testing.T) {
	r := newRig(t, true)
	for name, want := range map[string][]int{"other.test": {22, 80, 443}, "site.test": {22, 80, 443, 8443}} {
		if addr, ports := r.ask(name, a, found); !addr.IsLoopback() || !slices.Equal(ports, want) {
			t.Errorf("%s is %v on %v, want ports %v", name, addr, ports, want)
		}
	}
	r.ask("data.test", txt, found)
	r.wantReports("data.test not_listed")
}

func TestListenersAreBounded(t *testing.T) {
	r := newRig(t, false)
	for i := range maxListedListeners {
		r.ask(fmt.Sprint(i, ".wild.test"), a, found)
	}
	r.ask("late.wild.test", a, dnsmessage.RCodeServerFailure)
	r.ask("0.wild.test", a, found)
	r.wantReports("late.wild.test too_many_names")

	r = newRig(t, true)
	for i := range maxUnlistedListeners / len(askPorts) {
		r.ask(fmt.Sprint(i, ".test"), a, found)
	}
	r.ask("late.test", a, dnsmessage.RCodeServerFailure)
	r.ask("site.test", a, found)
	r.wantReports("late.test too_many_names")
}

func TestRefusalsPastTheMemoryAreStillReported(t *testing.T) {
	r := newRig(t, false)
	for i := range maxRemembered + 10 {
		r.ask(fmt.Sprint(i, ".test"), a, absent)
	}
	if len(r.reported) != maxRemembered || len(r.reports) != maxRemembered+10 {
		t.Errorf("%d names are kept and %d were reported", len(r.reported), len(r.reports))
	}
}

func FuzzAnswer(f *testing.F) {
	long := strings.Repeat("\xff", maxLabel)
	for _, labels := range [][]string{{}, {"site", "test"}, {"x", "wild", "test"}, {"site.test"}, {long, long, long}, {long, long, long, long, long}} {
		f.Add(query(a, labels...))
	}
	f.Add(append(query(a)[:headerBytes], 0xc0, headerBytes, 0, 1, 0, 1)) // a name that points at itself
	f.Add([]byte{1})
	f.Fuzz(func(t *testing.T, data []byte) {
		r := newRig(t, false)
		wire, binding := r.Answer(data)
		for _, v := range r.reports {
			if v.Host == "" || len(v.Host) > maxName || strings.ContainsFunc(v.Host, func(c rune) bool { return c <= ' ' || c > '~' }) {
				t.Fatalf("reported %q", v.Host)
			}
		}
		var reply dnsmessage.Message
		if wire != nil && (reply.Unpack(wire) != nil || !reply.Response || len(wire) > 512) {
			t.Fatalf("the reply is % x", wire)
		}
		for _, port := range binding.Ports {
			if asked := reply.Questions[0].Name.String(); !r.policy.Decide(asked, port).Allowed || !binding.Addr.IsLoopback() {
				t.Fatalf("%q got a listener on %v:%d", asked, binding.Addr, port)
			}
		}
	})
}
