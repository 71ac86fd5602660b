package netpolicy

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// eachEntrance runs test on a tunnel and on a direct connection.
func eachEntrance(t *testing.T, name string, port int, test func(r *rig, c, site *peer)) {
	for _, entrance := range []string{"tunnel", "direct"} {
		t.Run(fmt.Sprint(name, "/", port, "/", entrance), func(t *testing.T) {
			r := newRig(t, Config{Allow: []string{authority("example.com", port)}}, publicAddr)
			r.site = listen(t)
			if entrance == "direct" {
				test(r, r.handOver(r.ServeDirect, "example.com", port), r.accept())
				return
			}
			c := r.open()
			c.say("CONNECT " + authority("example.com", port) + " HTTP/1.1\n\n")
			c.hear(established)
			test(r, c, r.accept())
		})
	}
}

// testCertificate is good for example.com and 127.0.0.1.
func testCertificate() (tls.Certificate, *x509.Certificate) {
	s := httptest.NewTLSServer(nil)
	defer s.Close()
	return s.TLS.Certificates[0], s.Certificate()
}

func TestRealTLSPasses(t *testing.T) {
	cert, root := testCertificate()
	roots := x509.NewCertPool()
	roots.AddCert(root)
	for name, config := range map[string]*tls.Config{
		"1.3":   {},
		"1.2":   {MaxVersion: tls.VersionTLS12},
		"retry": {CurvePreferences: []tls.CurveID{tls.CurveP384}},
	} {
		config.Certificates = []tls.Certificate{cert}
		eachEntrance(t, name, 443, func(r *rig, c, site *peer) {
			server := tls.Server(site.Conn, config)
			go func() { _, _ = io.Copy(server, server) }()
			client := tls.Client(c.Conn, &tls.Config{ServerName: "example.com", RootCAs: roots})
			secured := newPeer(r.t, client)
			secured.say("hello")
			secured.hear("hello")
			if client.ConnectionState().HelloRetryRequest != (name == "retry") {
				r.t.Error("the server did not choose as planned")
			}
			r.wantReasons("")
		})
	}
}

func TestNothingOfARefusedStartReachesTheSite(t *testing.T) {
	refused := func(name, sent, reason string, ports ...int) {
		for _, port := range ports {
			eachEntrance(t, name, port, func(r *rig, c, site *peer) {
				must(io.WriteString(c, sent))
				site.hearEOF()
				wantRecorded(r, &r.verdicts,
					Verdict{Host: "example.com", Port: port, Allowed: true, Rule: authority("example.com", port)},
					Verdict{Host: "example.com", Port: port, Reason: reason})
			})
		}
	}
	const fronted = " HTTP/1.1\r\nHost: other.test\r\n\r\n"
	for name, c := range map[string][2]string{
		"hello":          {helloTo("other.test"), ReasonTLSNameMismatch},
		"record version": {"\x16\x00" + helloTo("other.test")[2:], ReasonTLSNameMismatch},
		"alert":          {warningAlert + helloTo("other.test"), ReasonBadHello},
		"SSLv2":          {sslv2Hello, ReasonBadHello},
		"Host":           {"GET /" + fronted, ReasonHostMismatch},
		"blank lines":    {strings.Repeat("\r\n", maxSniff) + "GET /" + fronted, ReasonHostMismatch},
		"NUL in path":    {"GET /\x00" + fronted, ReasonBadProtocol},
		"odd method":     {"m-Search *" + fronted, ReasonHostMismatch},
		"SSH as method":  {"SSH-2.0-x /" + fronted, ReasonHostMismatch},
		"long line":      {"GET /" + strings.Repeat("a", maxSniff) + fronted, ReasonHostMismatch},
		"URL":            {"GET http://other.test/ HTTP/1.1\r\nHost: example.com\r\n\r\n", ReasonHostMismatch},
		"two Hosts":      {"GET / HTTP/1.1\r\nHost: example.com\r\nHost: other.test\r\n\r\n", ReasonBadProtocol},
		"tabs":           {" GET\t/\thttp/1.1\r\nHost: other.test\r\n\r\n", ReasonBadProtocol},
		"HTTP 0.9":       {"GET http://other.test/\r\n\r\n", ReasonBadProtocol},
		"CONNECT":        {"CONNECT other.test:443 HTTP/1.1\r\n\r\n", ReasonBadProtocol},
		"h2c":            {"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", ReasonBadProtocol},
	} {
		refused(name, c[0], c[1], 443, 8080)
	}
	refused("binary", "\x00\x01", ReasonBadProtocol, 80, 443)
	refused("line", "GET key\r\n", ReasonBadProtocol, 80, 443)
}

func TestOtherProtocolsPassOnANamedPort(t *testing.T) {
	for name, sent := range map[string]string{
		"PostgreSQL": "\x00\x00\x00\x08\x04\xd2\x16\x2f",
		"Redis":      "GET key\n",
		"MySQL":      "\x16\x01\x00\x01\x8d\xa6\xff\x01",
		"no newline": "PING",
		"one byte":   "\x80",
	} {
		eachEntrance(t, name, 5432, func(r *rig, c, site *peer) {
			site.say("the server speaks first")
			c.hear("the server speaks first")
			for _, text := range []string{sent, "more\n"} {
				c.say(text)
				site.hear(text)
				site.say("ok")
				c.hear("ok")
			}
			r.wantReasons("")
		})
	}
}

// Git's first packet has no line end, so with the second it makes a line of two words.
func TestGitsOwnProtocolPasses(t *testing.T) {
	eachEntrance(t, "", 9418, func(r *rig, c, site *peer) {
		for _, text := range []string{"0037git-upload-pack /a.git\x00host=example.com\x00\x00version=2\x00", "0014command=ls-refs\n"} {
			c.say(text)
			site.hear(text)
			site.say("0000")
			c.hear("0000")
		}
		r.wantReasons("")
	})
}

func TestAPauseDoesNotEndInspection(t *testing.T) {
	for reason, sent := range map[string]string{
		ReasonHostMismatch:    "GET / HTTP/1.1\r\nHost: other.test\r\n\r\n",
		ReasonTLSNameMismatch: helloTo("other.test"),
	} {
		eachEntrance(t, reason, 8080, func(r *rig, c, site *peer) {
			c.say(sent[:1])
			site.hear(sent[:1])
			must(io.WriteString(c, sent[1:]))
			site.hearEOF()
			r.accept().hearEOF()
			r.wantReasons("", reason)
		})
	}
}

func TestEveryInnerRequestIsChecked(t *testing.T) {
	eachEntrance(t, "", 80, func(r *rig, c, site *peer) {
		c.say("POST /a HTTP/1.1\nHost: EXAMPLE.com:80\nContent-Length: 2\n\nhi")
		site.hear("POST /a HTTP/1.1\nHost: example.com\nContent-Length: 2\n\nhi")
		// An upgrade to h2c is dropped, and one that the server ignores opens nothing.
		for protocol, passed := range map[string]string{"h2c": "", "websocket": "Connection: Upgrade\nUpgrade: websocket\n"} {
			site.say("HTTP/1.1 204 No Content\n\n")
			c.hear("HTTP/1.1 204 No Content\n\n")
			c.say("GET http://example.com/b HTTP/1.1\nConnection: Upgrade\nUpgrade: " + protocol + "\n\n")
			site = r.accept()
			site.hear("GET /b HTTP/1.1\nHost: example.com\n" + passed + "\n")
		}
		c.say("GET / HTTP/1.1\nHost: other.test\n\n")
		site.say("HTTP/1.1 204 No Content\n\n")
		c.hear("HTTP/1.1 204 No Content\n\n")
		if status, _ := c.response(); status != http.StatusForbidden {
			r.t.Errorf("status %d", status)
		}
		site.hearEOF()
		r.wantReasons("", ReasonHostMismatch)
		wantRecorded(r, &r.lookups, "example.com.")
	})
}

func TestAWebSocketInsideAConnection(t *testing.T) {
	const upgrade = "Connection: Upgrade\nUpgrade: websocket\n\n"
	eachEntrance(t, "", 80, func(_ *rig, c, site *peer) {
		c.say("GET / HTTP/1.1\nHost: example.com\n" + upgrade)
		site.skipHead()
		site.say("HTTP/1.1 101 Switching Protocols\n" + upgrade)
		c.skipHead()
		c.say("\x81\x00")
		site.hear("\x81\x00")
	})
}
