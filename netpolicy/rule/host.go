package rule

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

const (
	maxName  = 253 // RFC 1035, section 2.3.4, as text
	maxLabel = 63
	maxInput = utf8.UTFMax * (maxName + 1) // bounds the work of IDNA, which is quadratic
)

// Real hosts have underscores and hyphens where IDNA's strict profile forbids them.
var lookupProfile = idna.New(idna.MapForLookup(), idna.BidiRule(), idna.StrictDomainName(false), idna.CheckHyphens(false))

var errTooLong = fmt.Errorf("a name has at most %d characters", maxName)

// A Host is a name or an IP address in canonical form: two spellings of one
// host compare equal. The zero Host matches no rule.
type Host struct {
	name string
	addr netip.Addr
}

// ParseHost makes a host, given without a port, canonical. A name becomes
// lower-case ASCII with no trailing dot. An IPv6 address may be in brackets,
// and an IPv4-mapped one becomes its IPv4 address. Whatever two programs might
// read differently is an error, which does not repeat the input.
func ParseHost(s string) (Host, error) {
	if len(s) > maxInput {
		return Host{}, errTooLong
	}
	bracketed := strings.HasPrefix(s, "[") && strings.HasSuffix(s, "]")
	if bracketed {
		s = s[1 : len(s)-1]
	}
	addr, err := netip.ParseAddr(s)
	switch {
	case bracketed && !addr.Is6():
		return Host{}, errors.New("brackets go only round an IPv6 address")
	case addr.Zone() != "":
		return Host{}, errors.New("an address cannot have a zone; remove the % and what follows")
	case err == nil:
		return Host{addr: addr.Unmap()}, nil
	}
	name, err := canonicalName(s)
	return Host{name: name}, err
}

// Addr returns the address of an IP literal, and false for a name.
func (h Host) Addr() (netip.Addr, bool) { return h.addr, h.addr.IsValid() }

// String returns the canonical text, with no brackets.
func (h Host) String() string {
	if h.addr.IsValid() {
		return h.addr.String()
	}
	return h.name
}

func canonicalName(s string) (string, error) {
	name := strings.ToLower(s)
	// ASCII skips IDNA, so that no xn-- label is decoded into some other name.
	if strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf }) {
		var err error
		if name, err = lookupProfile.ToASCII(s); err != nil || !utf8.ValidString(s) {
			return "", errors.New("it is not a valid international name; write its xn-- form")
		}
	}
	name = strings.TrimSuffix(name, ".")
	if name == "" {
		return "", errors.New("the host is missing; write a name such as example.com")
	}
	if len(name) > maxName {
		return "", errTooLong
	}
	labels := strings.Split(name, ".")
	for _, label := range labels {
		if label == "" || len(label) > maxLabel {
			return "", fmt.Errorf("each part of a name has 1 to %d characters", maxLabel)
		}
		if strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
			return "", errors.New("a name has only letters, digits, hyphens, underscores and dots")
		}
	}
	if isNumber(labels[len(labels)-1]) {
		return "", errors.New("write an IPv4 address as four decimal numbers with no leading zeros, such as 192.0.2.1")
	}
	return name, nil
}

// isNumber spots the last label of 2130706433, 0x7f.1, 0177.0.0.1 and 127.1,
// which the C library's resolver would read as addresses.
func isNumber(label string) bool {
	if hex, ok := strings.CutPrefix(label, "0x"); ok {
		return strings.Trim(hex, "0123456789abcdef") == ""
	}
	return strings.Trim(label, "0123456789") == ""
}
