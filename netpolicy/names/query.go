package names

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/paddock-run/paddock/netpolicy"
	"github.com/paddock-run/paddock/netpolicy/rule"
)

// The sizes are those of RFC 1035.
const (
	headerBytes = 12
	maxLabel    = 63
	maxName     = 253
	ttlSeconds  = 3600
)

// Answer replies to one DNS message, which may be anything. The reply fits a
// plain UDP datagram, and is nil if the message is no query. The sandbox must
// listen as the Binding says before it passes the reply on.
func (t *Table) Answer(query []byte) ([]byte, Binding) {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil || header.Response {
		return nil, Binding{}
	}
	reply := dnsmessage.Message{Header: dnsmessage.Header{
		ID: header.ID, OpCode: header.OpCode, RecursionDesired: header.RecursionDesired,
		Response: true, Authoritative: true, RecursionAvailable: true,
	}}
	var binding Binding
	question, err := parser.Question()
	name, whole := decodeName(query[headerBytes:])
	switch {
	case header.OpCode != 0:
		reply.RCode = dnsmessage.RCodeNotImplemented
	case err != nil || !whole:
		reply.RCode = dnsmessage.RCodeFormatError
		// dnsmessage cannot hold a label with a dot in it, but the attempt is worth an event.
		if whole {
			t.refuse(shorten(name), netpolicy.ReasonBadName)
		}
	default:
		reply.Questions = []dnsmessage.Question{question}
		binding, reply.RCode = t.decide(name, question.Type)
	}
	if binding.Addr.IsValid() && question.Type == dnsmessage.TypeA && question.Class == dnsmessage.ClassINET {
		reply.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: ttlSeconds},
			Body:   &dnsmessage.AResource{A: binding.Addr.As4()},
		}}
	}
	packed, err := reply.Pack()
	if err != nil {
		return nil, Binding{}
	}
	return packed, binding
}

func (t *Table) decide(name string, kind dnsmessage.Type) (Binding, dnsmessage.RCode) {
	if isLoopbackReverse(name) {
		return Binding{}, dnsmessage.RCodeNameError // a tool naming its peer, not a try to get out
	}
	host, err := rule.ParseHost(name)
	if _, literal := host.Addr(); err != nil || literal {
		t.refuse(shorten(name), netpolicy.ReasonBadName)
		return Binding{}, dnsmessage.RCodeNameError
	}
	binding, reason := t.bind(host.String(), kind == dnsmessage.TypeA || kind == dnsmessage.TypeAAAA)
	if reason == "" {
		return binding, dnsmessage.RCodeSuccess
	}
	t.refuse(host.String(), reason)
	switch {
	case reason == ReasonTooManyNames:
		return Binding{}, dnsmessage.RCodeServerFailure
	case t.ask:
		return Binding{}, dnsmessage.RCodeSuccess // NXDOMAIN would deny the address that it can have
	}
	return Binding{}, dnsmessage.RCodeNameError
}

// decodeName writes a name from the wire in lower case, with any byte that a host
// name cannot hold as \DDD, as a zone file would. So a dot inside a label stays
// inside it. It is false for a name that is cut short or compressed.
func decodeName(wire []byte) (string, bool) {
	var text []byte
	for len(wire) > 0 {
		size := int(wire[0])
		if size == 0 {
			return string(text[:max(0, len(text)-1)]), true
		}
		if size > maxLabel || size >= len(wire) {
			break
		}
		for _, b := range wire[1 : 1+size] {
			switch {
			case 'A' <= b && b <= 'Z':
				text = append(text, b-'A'+'a')
			case 'a' <= b && b <= 'z', '0' <= b && b <= '9', b == '-', b == '_':
				text = append(text, b)
			default:
				text = fmt.Appendf(text, `\%03d`, b)
			}
		}
		text, wire = append(text, '.'), wire[1+size:]
	}
	return "", false
}

// shorten fits a bad name into a Verdict.
func shorten(name string) string {
	if name == "" {
		return "."
	} else if len(name) > maxName {
		return name[:maxName-3] + "..."
	}
	return name
}

func isLoopbackReverse(name string) bool {
	reversed, ok := strings.CutSuffix(name, ".in-addr.arpa")
	octets := strings.Split(reversed, ".")
	slices.Reverse(octets)
	addr, err := netip.ParseAddr(strings.Join(octets, "."))
	return ok && err == nil && addr.IsLoopback()
}
