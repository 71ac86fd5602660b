package netpolicy

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"net/http"
	"net/netip"
	"strings"
	"testing"
)

const (
	companyAddr        = "192.0.2.7:3128"
	companyCredentials = "Proxy-Authorization: Basic bWU6c0BjcmV0\n" // me:s@cret
)

// newCompanyRig has the test play the company's proxy.
func newCompanyRig(t *testing.T, answers ...string) *rig {
	r := newRig(t, Config{
		Allow:    []string{"*.test", "localhost", "*.localhost", "127.0.0.1", "ok.test:22"},
		Hosts:    map[string]netip.Addr{"added.test": netip.MustParseAddr("10.0.0.9")},
		Upstream: Upstream{HTTP: "me:s%40cret@" + companyAddr, HTTPS: "http://me:s%40cret@" + companyAddr, NoProxy: "x.test, .inside.test"},
	}, answers...)
	r.site = listen(t)
	return r
}

func TestATunnelGoesThroughTheCompanyProxyByName(t *testing.T) {
	for _, answers := range [][]string{{publicAddr}, nil} {
		r := newCompanyRig(t, answers...)
		c, company := r.handOver(r.ServeDirect, "ok.test", 22), r.accept()
		company.hear("CONNECT ok.test:22 HTTP/1.1\nHost: ok.test:22\n" + companyCredentials + "\n")
		company.say("HTTP/1.0 200 OK\nVia: company\n\n" + sshBanner)
		c.hear(sshBanner)
		c.say(sshBanner)
		company.hear(sshBanner)
		closeWrite(c.Conn)
		company.hearEOF()
		company.say("late")
		c.hear("late")
		wantRecorded(r, &r.dials, companyAddr)
	}
}

func TestPlainHTTPGoesToTheCompanyProxyInAbsoluteForm(t *testing.T) {
	r := newCompanyRig(t, publicAddr)
	tunnel := r.open()
	tunnel.say("CONNECT site.test:80 HTTP/1.1\n\n")
	tunnel.hear(established)
	exchange := func(c *peer, target string) {
		c.say("GET " + target + " HTTP/1.1\nHost: site.test\nProxy-Authorization: mine\n\n")
		company := r.accept()
		company.hear("GET http://site.test/a HTTP/1.1\nHost: site.test\n" + companyCredentials + "\n")
		company.say("HTTP/1.1 204 No Content\n\n")
		c.hear("HTTP/1.1 204 No Content\n\n")
	}
	exchange(tunnel, "/a")
	exchange(tunnel, "/a")
	exchange(r.open(), "http://site.test/a")
	exchange(r.handOver(r.ServeDirect, "site.test", 80), "/a")

	r.handOver(r.ServeDirect, "site.test", 80).say(sshBanner)
	r.accept().hearEOF()
	r.accept().hear("CONNECT site.test:80 ")
}

func TestTheCompanyProxysAnswersStayOutside(t *testing.T) {
	const page = "Proxy-Authenticate: Basic\nContent-Length: 12\n\nbWU6c0BjcmV0"
	for _, c := range []struct {
		request, answer string
		reasons         []string
	}{
		{"CONNECT site.test:443", "HTTP/1.1 407 No\n" + page, []string{ReasonUpstreamAuth}},
		{"CONNECT site.test:443", "HTTP/1.1 403 No\n" + page, []string{ReasonUpstreamRefused}},
		{"CONNECT site.test:443", "nonsense\n\n", []string{ReasonUpstreamUnreachable}},
		{"GET http://site.test/", "HTTP/1.1 407 No\n" + page, []string{"", ReasonUpstreamAuth}},
		{"GET http://site.test/", "HTTP/1.1 503 No\nX-Squid-Error: ERR_DNS_FAIL 0\n" + page, []string{"", ReasonUpstreamRefused}},
	} {
		r := newCompanyRig(t, publicAddr)
		client := r.open()
		client.say(c.request + " HTTP/1.1\n\n")
		company := r.accept()
		company.skipHead()
		company.say(c.answer)
		if status, body := client.response(); status != http.StatusBadGateway || !strings.Contains(body, "company proxy") {
			t.Errorf("%q: %d %q", c.answer, status, body)
		}
		client.hearEOF()
		r.wantReasons(c.reasons...)
	}

	r := newCompanyRig(t, publicAddr)
	r.ask("TRACE http://site.test/")
	r.accept().hearEOF()
	r.wantReasons("", ReasonBadRequest)
}

func TestWhatBypassesTheCompanyProxyAndWhatIsRefused(t *testing.T) {
	for _, c := range []struct {
		host, reason   string
		answers, dials []string
	}{
		{"a.inside.test", ReasonUnreachable, []string{publicAddr}, []string{publicAddr + ":443"}},
		{"added.test", ReasonUnreachable, nil, []string{"10.0.0.9:443"}},
		{"127.0.0.1", ReasonUnreachable, nil, []string{"127.0.0.1:443"}},
		{"loop.test", ReasonUnreachable, []string{"127.0.0.1"}, []string{"127.0.0.1:443"}},
		{"localhost", ReasonUnresolved, nil, nil},
		{"a.localhost", ReasonUnresolved, nil, nil},
		{"mixed.test", ReasonPrivateAddress, []string{publicAddr, "10.0.0.1"}, nil},
		{"site.test", ReasonUpstreamUnreachable, nil, []string{companyAddr}},
	} {
		t.Run(c.host, func(t *testing.T) {
			r := newCompanyRig(t, c.answers...)
			r.site = nil
			r.ask("CONNECT " + c.host + ":443")
			r.wantReasons(c.reason)
			wantRecorded(r, &r.dials, c.dials...)
		})
	}
}

func TestAnHTTPSCompanyProxyNeedsATrustedCertificate(t *testing.T) {
	cert, root := testCertificate()
	for _, ca := range [][]byte{pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Raw}), nil} {
		r := newRig(t, Config{Allow: []string{"site.test"}, Upstream: Upstream{HTTPS: "https://example.com"}, CACerts: ca}, publicAddr)
		r.site = listen(t)
		c := r.open()
		c.say(connectSite + sshBanner)
		server := tls.Server(r.accept().Conn, &tls.Config{Certificates: []tls.Certificate{cert}})
		if err := server.Handshake(); ca == nil {
			c.response()
			r.wantReasons(ReasonUpstreamUnreachable)
			continue
		} else if err != nil {
			t.Fatal(err)
		}
		company := newPeer(t, server)
		company.hear("CONNECT site.test:443 HTTP/1.1\nHost: site.test:443\n\n")
		company.say(established)
		company.hear(sshBanner)
		company.say("reply")
		c.hear(established + "reply")
	}
}

func TestABadUpstreamClosesOnlyWhatNeedsIt(t *testing.T) {
	for _, url := range []string{
		"socks5://me:secret@proxy", "http://me:secret%@proxy", "http://me:1/secret@proxy", "http://me:secret",
		"secret://x@proxy", "http://me:secret@", "http://me:secret@proxy:99999",
	} {
		r := newRig(t, Config{Allow: []string{"*.test"}, Upstream: Upstream{HTTPS: url, NoProxy: "inside.test"}}, publicAddr)
		r.ask("CONNECT site.test:443")
		r.ask("CONNECT inside.test:443")
		r.wantReasons(ReasonUpstreamUnreachable, ReasonUnreachable)
		wantRecorded(r, &r.dials, publicAddr+":443")
		if err := errors.Join(r.Policy.UnusableProxies()...); err == nil || strings.Contains(err.Error(), "secret") || !strings.Contains(err.Error(), "HTTPS_PROXY") {
			t.Errorf("%s: %v", url, err)
		}
	}
	if _, err := NewPolicy(Config{CACerts: []byte("text")}); err == nil {
		t.Error("a CA file with no certificate was accepted")
	}
}

func TestDialNamed(t *testing.T) {
	r := newCompanyRig(t, "10.0.0.1")
	r.site = nil
	for _, host := range []string{"api.example", "added.test", "x.test", "localhost", "bad name"} {
		if _, err := r.DialNamed(context.Background(), "https", host, 8443); err == nil {
			t.Errorf("%s: connected with no listener", host)
		}
	}
	wantRecorded(r, &r.dials, companyAddr, "10.0.0.9:8443", "10.0.0.1:8443", "127.0.0.1:8443", "[::1]:8443")
	r.wantReasons()
}
