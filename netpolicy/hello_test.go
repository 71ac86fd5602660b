package netpolicy

import (
	"bufio"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/paddock-run/paddock/netpolicy/rule"
)

func prefixed(lengthBytes int, data string) string {
	n := len(data)
	return string([]byte{byte(n >> 16), byte(n >> 8), byte(n)}[3-lengthBytes:]) + data
}

func nameExtension(hosts ...string) string {
	list := ""
	for _, host := range hosts {
		list += "\x00" + prefixed(2, host)
	}
	return "\x00\x00" + prefixed(2, prefixed(2, list))
}

func helloMessage(extensions string) string {
	return "\x01" + prefixed(3, "\x03\x03"+strings.Repeat("r", 32)+"\x00\x00\x02\xc0\x2f\x01\x00"+prefixed(2, extensions))
}

func inRecords(message string, size int) string {
	var records strings.Builder
	for part := range slices.Chunk([]byte(message), size) {
		records.WriteString("\x16\x03\x01" + prefixed(2, string(part)))
	}
	return records.String()
}

func helloTo(host string) string { return inRecords(helloMessage(nameExtension(host)), 1<<14) }

const (
	changeCipherSpec = "\x14\x03\x03\x00\x01\x01"
	applicationData  = "\x17\x03\x03\x00\x04data"
	warningAlert     = "\x15\x03\x01\x00\x02\x01\x5a"
	sslv2Hello       = "\x80\x2e\x01\x03\x01\x00\x15\x00\x00\x00\x10"
)

func filtered(host string, in io.Reader) (passed, reason string) {
	out, err := io.ReadAll(&tlsFilter{in: bufio.NewReaderSize(in, maxHead), host: must(rule.ParseHost(host)), report: func(string) {}})
	v, _ := errors.AsType[violation](err)
	return string(out), string(v)
}

func TestHelloFilter(t *testing.T) {
	good, other := helloTo("site.test"), helloTo("other.test")
	goodMessage, otherMessage := good[recordHeader:], other[recordHeader:]
	whole := func(extensions string) string { return inRecords(helloMessage(extensions), 1<<14) }
	for name, c := range map[string]struct{ host, passes, held, reason string }{
		"the name":             {passes: good + changeCipherSpec + applicationData},
		"another spelling":     {passes: helloTo("SITE.test.")},
		"a record a byte":      {passes: inRecords(goodMessage, 1)},
		"a retry":              {passes: good + changeCipherSpec + good + applicationData},
		"a retry in pieces":    {passes: good + inRecords(goodMessage, 3) + applicationData},
		"a key exchange":       {passes: good + inRecords("\x10\x00\x00\x01k", 99) + changeCipherSpec + inRecords(otherMessage[:40], 99)},
		"Finished like hello":  {passes: good + changeCipherSpec + inRecords("\x01\x00\x77"+strings.Repeat("x", 37), 99) + applicationData},
		"an address, no name":  {host: publicAddr, passes: whole("")},
		"an address, a name":   {host: publicAddr, held: good, reason: ReasonTLSNameMismatch},
		"another name":         {held: other, reason: ReasonTLSNameMismatch},
		"another, in pieces":   {held: inRecords(otherMessage, 1), reason: ReasonTLSNameMismatch},
		"no name":              {held: whole(""), reason: ReasonTLSNameMismatch},
		"a NUL":                {held: helloTo("site.test\x00.other.test"), reason: ReasonTLSNameMismatch},
		"a look-alike":         {held: helloTo("ｓite.test"), reason: ReasonTLSNameMismatch},
		"two names":            {held: whole(nameExtension("site.test", "other.test")), reason: ReasonBadHello},
		"two extensions":       {held: whole(nameExtension("other.test") + nameExtension("site.test")), reason: ReasonBadHello},
		"a cut extension":      {held: whole(nameExtension("site.test") + "\x00"), reason: ReasonBadHello},
		"an alert first":       {held: warningAlert + good, reason: ReasonBadHello},
		"an empty record":      {held: "\x16\x03\x01\x00\x00" + good, reason: ReasonBadHello},
		"SSLv2":                {held: sslv2Hello, reason: ReasonBadHello},
		"two in a record":      {held: inRecords(goodMessage+otherMessage, 999), reason: ReasonBadHello},
		"too large":            {held: inRecords("\x01\x01\x00\x00", 9), reason: ReasonBadHello},
		"too many records":     {held: inRecords(helloMessage(nameExtension("site.test")+"\x00\x15"+prefixed(2, strings.Repeat("\x00", 12000))), 1), reason: ReasonBadHello},
		"a retry for another":  {passes: good + changeCipherSpec, held: other, reason: ReasonTLSNameMismatch},
		"behind early data":    {passes: good + applicationData + warningAlert, held: other, reason: ReasonTLSNameMismatch},
		"a retry, interrupted": {passes: good + inRecords(otherMessage[:2], 9) + applicationData, held: inRecords(otherMessage[2:], 9), reason: ReasonTLSNameMismatch},
		"a retry in SSLv2":     {passes: good, held: sslv2Hello, reason: ReasonBadHello},
	} {
		if c.host == "" {
			c.host = "site.test"
		}
		sent := c.passes + c.held
		for _, in := range []io.Reader{strings.NewReader(sent), iotest.OneByteReader(strings.NewReader(sent))} {
			if passed, reason := filtered(c.host, in); passed != c.passes || reason != c.reason {
				t.Errorf("%s: passed %.200q, reason %q", name, passed, reason)
			}
		}
	}
}

type readOnlyConn struct {
	net.Conn
	in io.Reader
}

func (c readOnlyConn) Read(p []byte) (int, error) { return c.in.Read(p) }
func (readOnlyConn) Write(p []byte) (int, error)  { return len(p), nil }

// Whatever passes the filter, a real server finds no other name in it.
func FuzzHello(f *testing.F) {
	for _, seed := range []string{helloTo("site.test"), helloTo("other.test"), sslv2Hello, helloTo("site.test") + changeCipherSpec + helloTo("a")} {
		f.Add(seed)
	}
	f.Add(inRecords(helloMessage(nameExtension("site.test")), 7))
	f.Fuzz(func(t *testing.T, sent string) {
		if sent != "" {
			sniff([]byte(sent))
		}
		passed, _ := filtered("site.test", strings.NewReader(sent))
		if !strings.HasPrefix(sent, passed) {
			t.Fatalf("changed to %q", passed)
		}
		_ = tls.Server(readOnlyConn{in: strings.NewReader(passed)}, &tls.Config{
			GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
				if !strings.EqualFold(hello.ServerName, "site.test") {
					t.Errorf("the server saw %q", hello.ServerName)
				}
				return nil, io.EOF
			},
		}).Handshake()
	})
}
