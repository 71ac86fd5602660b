package netpolicy

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/yamux"
)

const (
	connectSite = "CONNECT site.test:443 HTTP/1.1\n\n"
	established = "HTTP/1.1 200 Connection established\n\n"
)

func TestRefusedRequestsAreNeverResolved(t *testing.T) {
	for _, c := range []struct {
		line, host   string
		port, status int
		reason, body string
	}{
		{"CONNECT Other.test:443", "other.test", 443, 403, ReasonNotListed, "--allow other.test\n"},
		{"CONNECT site.test:22", "site.test", 22, 403, ReasonNotListed, "--allow site.test:22\n"},
		{"CONNECT [2001:db8::1]:22", "2001:db8::1", 22, 403, ReasonNotListed, "--allow [2001:db8::1]:22\n"},
		{"GET http://other.test?site.test", "other.test", 80, 403, ReasonNotListed, "--allow other.test\n"},
		{"GET http://other.test#@site.test/", "other.test", 80, 400, ReasonBadRequest, "well-formed"},
		{"GET http://u:p@site.test/", "u:p@site.test", 80, 403, ReasonBadName, "no rule"},
		{"CONNECT u@site.test:443", "u@site.test", 443, 403, ReasonBadName, "no rule"},
		{"CONNECT [site.test]:443", "[site.test]", 443, 403, ReasonBadName, "no rule"},
		{"CONNECT site.test\x00:443", `site.test\x00`, 443, 403, ReasonBadName, `site.test\x00`},
		{"CONNECT 2130706433:443", "2130706433", 443, 403, ReasonBadName, "no rule"},
		{"CONNECT site.test", "site.test", 0, 403, ReasonBadPort, "needs a port"},
		{"CONNECT site.test:65979", "site.test", 0, 403, ReasonBadPort, "needs a port"},
		{"GET https://site.test/", "site.test", 443, 400, ReasonBadRequest, "use CONNECT"},
		{"GET http://site.test/\rHost:x", "site.test", 80, 400, ReasonBadRequest, "well-formed"},
	} {
		t.Run(c.line, func(t *testing.T) {
			r := newSiteRig(t)
			if status, body := r.ask(c.line); status != c.status || !strings.Contains(body, c.body) {
				t.Errorf("got %d %q", status, body)
			}
			wantRecorded(r, &r.verdicts, Verdict{Host: c.host, Port: c.port, Reason: c.reason})
			wantRecorded(r, &r.lookups)
			wantRecorded(r, &r.dials)
		})
	}
}

func TestAnswersAfterALookup(t *testing.T) {
	for _, c := range []struct {
		answers []string
		status  int
		body    string
	}{
		{[]string{"10.0.0.1"}, 403, "--add-host site.test:IP or --allow-private\n"},
		{[]string{"169.254.0.1"}, 403, "--add-host site.test:IP\n"},
		{[]string{publicAddr}, 502, "site.test:80 is allowed, but could not be reached\n"},
		{nil, 502, "could not be resolved\n"},
	} {
		r := newRig(t, Config{Allow: []string{"site.test"}}, c.answers...)
		if status, body := r.ask("GET http://site.test/"); status != c.status || !strings.HasSuffix(body, c.body) {
			t.Errorf("%v: got %d %q", c.answers, status, body)
		}
	}
}

func TestRequestsThatNameNoDestination(t *testing.T) {
	for line, want := range map[string]int{
		"GET /?to=http://site.test/": 400,
		"nonsense":                   400,
		"GET http://site.test/" + strings.Repeat("a", maxHead): 431,
	} {
		r := newSiteRig(t)
		if status, _ := r.ask(line); status != want {
			t.Errorf("%.40s: status %d", line, status)
		}
		wantRecorded(r, &r.verdicts)
	}
}

func TestTunnelKeepsEarlyBytesAndHalfCloses(t *testing.T) {
	for _, clientFirst := range []bool{true, false} {
		r := newSiteRig(t)
		c := r.open()
		c.say(connectSite + sshBanner)
		site := r.accept()
		c.hear(established)
		site.hear(sshBanner)
		first, second := site, c
		if clientFirst {
			first, second = c, site
		}
		closeWrite(first.Conn)
		second.hearEOF()
		second.say("late")
		first.hear("late")
		closeWrite(second.Conn)
		first.hearEOF()
		<-c.served
		wantRecorded(r, &r.verdicts, Verdict{Host: "site.test", Port: 443, Allowed: true, Rule: "site.test"})
	}
}

func TestTunnelCarriesBulkBothWaysWithTheDefaultDialer(t *testing.T) {
	r := newRig(t, Config{})
	r.site, r.Dial = listen(t), nil
	r.Policy = must(NewPolicy(Config{Allow: []string{r.site.Addr().String()}}))
	c := r.open()
	c.say("CONNECT " + r.site.Addr().String() + " HTTP/1.1\n\n")
	site := r.accept()
	c.hear(established)

	data := make([]byte, 8<<20)
	_, _ = rand.NewChaCha8([32]byte{2}).Read(data)
	var copying sync.WaitGroup
	defer copying.Wait()
	copying.Go(func() { _, _ = io.Copy(site, site.in); closeWrite(site.Conn) })
	copying.Go(func() { _, _ = c.Write(data); closeWrite(c.Conn) })
	if got, err := io.ReadAll(c.in); err != nil || !bytes.Equal(got, data) {
		t.Errorf("%d bytes came back, %v", len(got), err)
	}
}

func TestABrokenClientReleasesItsUpstream(t *testing.T) {
	for _, request := range []string{connectSite, "GET http://site.test/ HTTP/1.1\n\n"} {
		r := newSiteRig(t)
		c := r.open()
		c.say(request)
		site := r.accept()
		_ = c.Conn.(*net.TCPConn).SetLinger(0)
		_ = c.Close()
		must(io.ReadAll(site.in))
		_ = site.Close()
		<-c.served
	}
}

// A yamux stream is the hard case: closing it does not wake its reader.
func TestServeEndsWithItsContext(t *testing.T) {
	for name, reach := range map[string]func(*rig, *peer){
		"header": func(_ *rig, c *peer) { c.say("GET ht") },
		"tunnel": func(_ *rig, c *peer) { c.say(connectSite); c.hear(established) },
		"lookup": func(r *rig, c *peer) {
			asked := make(chan struct{})
			r.Lookup = func(ctx context.Context, _ string) ([]netip.Addr, error) {
				close(asked)
				<-ctx.Done()
				return nil, ctx.Err()
			}
			c.say(connectSite)
			<-asked
		},
		"request body": func(r *rig, c *peer) {
			c.say("PUT http://site.test/ HTTP/1.1\nContent-Length: 9\n\nx")
			r.accept().hear("PUT")
		},
		"second request": func(r *rig, c *peer) {
			c.say("GET http://site.test/ HTTP/1.1\n\nGET http://site.test/ HTTP/1.1\n\n")
			first := r.accept()
			first.hear("GET") // an answer that overtakes its request ends the connection
			first.say("HTTP/1.1 204 No Content\n\n")
			r.accept().hear("GET")
		},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := net.Pipe()
			sandbox, host := must(yamux.Client(a, nil)), must(yamux.Server(b, nil))
			t.Cleanup(func() { _, _ = sandbox.Close(), host.Close() })
			ctx, cancel := context.WithCancel(t.Context())
			r := newSiteRig(t)
			c := r.serve(ctx, must(sandbox.Open()), must(host.Accept()))
			reach(r, c)
			cancel()
			<-c.served
			must(io.ReadAll(c.in))
		})
	}
}

func TestAHeaderHasATimeLimitAndATunnelNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, Config{Allow: []string{"site.test"}}, publicAddr)
		upstream, site := net.Pipe()
		r.Dial = func(context.Context, netip.AddrPort) (net.Conn, error) { return upstream, nil }
		open := func() *peer {
			near, far := net.Pipe()
			defer func() { _ = near.SetDeadline(time.Now().Add(48 * time.Hour)) }()
			return r.serve(t.Context(), near, far)
		}
		slow, quiet := open(), open()
		slow.say("CONNECT site.test:443 HTTP/1.1\n")
		quiet.say(connectSite)
		quiet.hear(established)
		time.Sleep(24 * time.Hour)
		slow.hearEOF()
		quiet.say(sshBanner)
		newPeer(t, site).hear(sshBanner)
	})
}

func BenchmarkDownload(b *testing.B) {
	block := make([]byte, 1<<20)
	download := func(b *testing.B, from, to *peer) {
		_, _ = from.SetDeadline(time.Time{}), to.SetDeadline(time.Time{})
		var sending sync.WaitGroup
		defer sending.Wait()
		defer func() { _ = from.Close() }()
		sending.Go(func() {
			for err := error(nil); err == nil; {
				_, err = from.Write(block)
			}
		})
		into := make([]byte, len(block))
		b.SetBytes(int64(len(into)))
		for b.Loop() {
			must(io.ReadFull(to.in, into))
		}
	}
	b.Run("direct", func(b *testing.B) {
		r := newSiteRig(b)
		c := newPeer(b, must(net.Dial("tcp", r.site.Addr().String())))
		download(b, r.accept(), c)
	})
	for method, target := range map[string]string{http.MethodConnect: "site.test:443", http.MethodGet: "http://site.test/"} {
		b.Run(method, func(b *testing.B) {
			r := newSiteRig(b)
			c := r.open()
			c.say(method + " " + target + " HTTP/1.1\n\n")
			site := r.accept()
			site.say("HTTP/1.1 200 OK\nContent-Length: 1000000000000000\n\n")
			download(b, site, c)
		})
	}
}
