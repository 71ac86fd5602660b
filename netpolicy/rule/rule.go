// Package rule parses and matches the entries of an egress allowlist.
//
//	example.com       that name, on ports 443 and 80
//	*.example.com     any name below it, but not itself
//	example.com:8443  that port alone
//	192.0.2.1, [2001:db8::1]:22   that address
//
// It does no I/O and imports nothing else of paddock.
//
// Deprecated: This package is not part of paddock's API. Use package plugin.
package rule

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
)

// A Rule is one entry of an allowlist. The zero Rule matches nothing.
type Rule struct {
	host     Host
	wildcard bool
	port     int // 0 stands for 443 and 80
}

// Parse reads a rule. Its error names the rule and says how to mend it.
//
// A wildcard over one label, such as *.internal or *.com, is accepted: its
// spelling does not tell a company's own suffix from a public one.
func Parse(s string) (Rule, error) {
	r, err := parse(strings.TrimSpace(s))
	if err != nil {
		return Rule{}, fmt.Errorf("allow rule %.300q: %w", s, err)
	}
	return r, nil
}

func parse(s string) (Rule, error) {
	if strings.ContainsAny(s, "/?#@") {
		return Rule{}, notAHost(s)
	}
	if strings.ContainsAny(s, ", \t") {
		return Rule{}, errors.New("a rule names one host; give each its own entry")
	}
	var r Rule
	host := s
	if colon := strings.LastIndexByte(s, ':'); colon > 0 && (s[colon-1] == ']' || strings.Count(s, ":") == 1) {
		port, err := strconv.ParseUint(s[colon+1:], 10, 16)
		if err != nil || port == 0 {
			return Rule{}, errors.New("the port must be one number from 1 to 65535; leave it out for 443 and 80")
		}
		host, r.port = s[:colon], int(port)
	}
	if host == "*" || host == "*." {
		return Rule{}, errors.New("no rule allows every host; list the hosts, or a domain as *.example.com")
	}
	host, r.wildcard = strings.CutPrefix(host, "*.")
	if strings.Contains(host, "*") {
		return Rule{}, errors.New("* can only be the whole first label, as in *.example.com")
	}
	var err error
	if r.host, err = ParseHost(host); err != nil {
		if domain, domainErr := canonicalName(strings.TrimPrefix(host, ".")); domainErr == nil {
			return Rule{}, fmt.Errorf("write *.%s for the names below %[1]s", domain)
		}
		return Rule{}, err
	}
	if r.wildcard && r.host.name == "" {
		return Rule{}, errors.New("an address has no names below it; remove the *")
	}
	return r, nil
}

// notAHost explains a URL, a path or an address range, with the rule that was likely meant.
func notAHost(s string) error {
	if _, err := netip.ParsePrefix(s); err == nil {
		return errors.New("address ranges are not supported; list each address")
	}
	if !strings.Contains(s, "://") {
		s = "//" + s
	}
	meant := "example.com"
	if u, err := url.Parse(s); err == nil && u.Host != "" && !strings.ContainsAny(u.Host, "/?#@") {
		if r, err := parse(u.Host); err == nil {
			meant = r.String()
		}
	}
	return fmt.Errorf("a rule is a whole host, with no scheme, user or path; write %s", meant)
}

// For returns the narrowest rule that a person would write to allow host on port.
func For(host Host, port int) Rule {
	if isDefaultPort(port) {
		port = 0
	}
	return Rule{host: host, port: port}
}

// Matches reports whether the rule allows host on port.
func (r Rule) Matches(host Host, port int) bool {
	switch {
	case r.host == Host{}:
		return false
	case r.port == 0 && !isDefaultPort(port), r.port != 0 && r.port != port:
		return false
	case r.wildcard:
		return strings.HasSuffix(host.name, "."+r.host.name)
	}
	return host == r.host
}

// Ports returns the ports on which the rule allows host.
func (r Rule) Ports(host Host) []int {
	ports := []int{r.port}
	if r.port == 0 {
		ports = []int{80, 443}
	}
	if !r.Matches(host, ports[0]) {
		return nil
	}
	return ports
}

// String returns the canonical text, which Parse reads as the same rule.
func (r Rule) String() string {
	host := r.host.String()
	if r.wildcard {
		host = "*." + host
	}
	if r.port == 0 {
		return host
	}
	return net.JoinHostPort(host, strconv.Itoa(r.port))
}

func isDefaultPort(port int) bool { return port == 443 || port == 80 }
