package rule

import (
	"math/rand/v2"
	"net/netip"
	"regexp"
	"strings"
	"testing"
)

var canonicalHosts = map[string]string{
	"Example.COM.":            "example.com",
	"my_host.example.com":     "my_host.example.com",
	"r3---sn-a.example.com":   "r3---sn-a.example.com",
	"BÜCHER.example":          "xn--bcher-kva.example",
	"a_b.bücher.example":      "a_b.xn--bcher-kva.example",
	"faß.example":             "xn--fa-hia.example",
	"ｅxample。com。":            "example.com",
	"xn--example-.com":        "xn--example-.com",
	"1password.com":           "1password.com",
	"192.0.2.1":               "192.0.2.1",
	"::ffff:192.0.2.1":        "192.0.2.1",
	"[::FFFF:c000:201]":       "192.0.2.1",
	"[2001:DB8:0:0::1]":       "2001:db8::1",
	strings.Repeat("a", 63):   strings.Repeat("a", 63),
	strings.Repeat("a.", 127): strings.Repeat("a.", 126) + "a",
}

var badHosts = []string{
	"", ".", "example.com..", ".example.com", "a..b", "example.com\x00.evil.test", "a b", "a\n", "a\xff.com",
	"user@example.com", "example.com:80", "a/b", "a%2eb", "*.example.com", "a／b.com",
	"[example.com]", "[192.0.2.1]", "[::1", "[[::1]]", "[]", "fe80::1%eth0", "[::ffff:192.0.2.1%x]",
	"2130706433", "0x7f000001", "0X7F.1", "0177.0.0.1", "127.1", "127.0.0.01", "127.0.0.1.", "1.2.3.0x", "１２７.0.0.1",
	strings.Repeat("a", 64), strings.Repeat("a.", 126) + "aa", strings.Repeat("ü", 1<<20),
}

func TestParseHost(t *testing.T) {
	for in, want := range canonicalHosts {
		if got, err := ParseHost(in); err != nil || got.String() != want {
			t.Errorf("ParseHost(%q) = %q, %v; want %q", in, got, err, want)
		}
	}
	for _, in := range badHosts {
		if got, err := ParseHost(in); err == nil || got != (Host{}) {
			t.Errorf("ParseHost(%.80q) = %q, %v; want an error", in, got, err)
		}
	}
}

func TestErrorsGiveTheFix(t *testing.T) {
	for in, want := range map[string]string{
		"https://Example.com/v1":    "write example.com",
		"http://u@example.com:8080": "write example.com:8080",
		"github.com/org/repo":       "write github.com",
		"*":                         "list the hosts",
		"*:443":                     "list the hosts",
		"*example.com":              "whole first label",
		"a.*.com":                   "whole first label",
		".example.com":              "write *.example.com",
		"*.192.0.2.1":               "remove the *",
		"10.0.0.0/8":                "list each address",
		"a.com,b.com":               "its own entry",
		"a.com:0":                   "1 to 65535",
		"a.com:65536":               "1 to 65535",
		"a.com:*":                   "1 to 65535",
		"a.com:":                    "1 to 65535",
		"127.1":                     "four decimal numbers",
		"":                          "host is missing",
	} {
		if _, err := Parse(in); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q) = %v; want an error with %q", in, err, want)
		}
	}
}

func matches(t *testing.T, rule, host string, port int) bool {
	t.Helper()
	r, err := Parse(rule)
	if err != nil {
		t.Fatal(err)
	}
	h, err := ParseHost(host)
	if err != nil {
		t.Fatal(err)
	}
	return r.Matches(h, port)
}

func TestMatches(t *testing.T) {
	for _, c := range []struct {
		rule, host string
		port       int
		want       bool
	}{
		{"example.com", "example.com", 443, true},
		{" example.com\r", "example.com", 80, true},
		{"example.com", "example.com", 22, false},
		{"example.com", "example.com", 0, false},
		{"example.com", "a.example.com", 443, false},
		{"example.com", "example.com.evil.test", 443, false},
		{"example.com:22", "example.com", 22, true},
		{"example.com:443", "example.com", 80, false},
		{"*.example.com", "a.b.example.com", 443, true},
		{"*.example.com", "example.com", 443, false},
		{"*.example.com", "badexample.com", 443, false},
		{"*.internal:8080", "db.internal", 8080, true},
		{"192.0.2.1", "::ffff:192.0.2.1", 80, true},
		{"192.0.2.1", "192.0.2.10", 80, false},
		{"2001:db8::1", "[2001:db8::1]", 443, true},
		{"[2001:db8::1]:22", "2001:db8::1", 22, true},
	} {
		if got := matches(t, c.rule, c.host, c.port); got != c.want {
			t.Errorf("%q matches %s port %d = %v", c.rule, c.host, c.port, got)
		}
	}
	if (Rule{}).Matches(Host{}, 443) {
		t.Error("the zero rule matches")
	}
}

// The model compares lists of labels, where the code compares strings.
func TestMatchesAgreesWithAModel(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	labels := func() []string {
		out := make([]string, 1+random.IntN(3))
		for i := range out {
			out[i] = []string{"a", "b", "ab", "a-b"}[random.IntN(4)]
		}
		return out
	}
	spell := func(labels []string) string {
		name := strings.Join(labels, ".")
		return []string{name, name + ".", strings.ToUpper(name)}[random.IntN(3)]
	}
	for range 5000 {
		domain, host := labels(), labels()
		extra := len(host) - len(domain)
		within := extra >= 0
		for i := 0; within && i < len(domain); i++ {
			within = host[extra+i] == domain[i]
		}
		for prefix, want := range map[string]bool{"": within && extra == 0, "*.": within && extra > 0} {
			if r, h := prefix+spell(domain), spell(host); matches(t, r, h, 443) != want {
				t.Fatalf("%s matches %s: want %v", r, h, want)
			}
		}
	}
}

func FuzzParseHost(f *testing.F) {
	for in := range canonicalHosts {
		f.Add(in)
	}
	for _, in := range badHosts {
		f.Add(in[:min(len(in), 300)])
	}
	plain := regexp.MustCompile(`^[a-z0-9_.:-]{1,253}$`)
	f.Fuzz(func(t *testing.T, in string) {
		host, err := ParseHost(in)
		if err != nil {
			return
		}
		if again, err := ParseHost(host.String()); err != nil || again != host || !plain.MatchString(host.String()) {
			t.Fatalf("%q gives %q, which gives %q, %v", in, host, again, err)
		}
		_, literal := host.Addr()
		if _, err := netip.ParseAddr(host.String()); literal != (err == nil) {
			t.Fatalf("%q is both a name and an address", in)
		}
		for _, port := range []int{443, 22} {
			if suggested := For(host, port).String(); !matches(t, suggested, in, port) {
				t.Fatalf("%q does not allow %q on %d", suggested, in, port)
			}
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, in := range []string{"example.com", "*.Bücher.example.:8443", "[::1]:22", "::1", "192.0.2.1:80", "https://u@a/b", "*"} {
		f.Add(in)
	}
	f.Fuzz(func(t *testing.T, in string) {
		r, err := Parse(in)
		if err != nil {
			if strings.ContainsAny(err.Error(), "\x00\x1b\r\n") {
				t.Fatalf("control character in %q", err)
			}
			return
		}
		if again, err := Parse(r.String()); err != nil || again != r {
			t.Fatalf("%q gives %q, which gives %q, %v", in, r, again, err)
		}
	})
}
