package netpolicy

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// publicAddr is only ever handed to a dialer that records it.
const publicAddr = "93.184.216.34"

const sshBanner = "SSH-2.0-OpenSSH_9.2p1 Debian-2\n"

// A rig is a proxy whose resolver and dialer record. A dial reaches the test's
// own listener if it has one, and otherwise fails.
type rig struct {
	*Proxy
	t    testing.TB
	site *net.TCPListener

	mu       sync.Mutex
	lookups  []string
	dials    []string
	verdicts []Verdict
}

func newRig(t testing.TB, cfg Config, answers ...string) *rig {
	t.Helper()
	r := &rig{t: t}
	r.Proxy = &Proxy{
		Policy:   must(NewPolicy(cfg)),
		Report:   func(v Verdict) { record(r, &r.verdicts, v) },
		OwnAddrs: func() ([]netip.Addr, error) { return nil, nil },
		Lookup: func(_ context.Context, name string) ([]netip.Addr, error) {
			record(r, &r.lookups, name)
			return addrs(answers...), nil
		},
		Dial: func(ctx context.Context, addr netip.AddrPort) (net.Conn, error) {
			record(r, &r.dials, addr.String())
			if r.site == nil {
				return nil, errors.New("recorded only")
			}
			return new(net.Dialer).DialContext(ctx, "tcp", r.site.Addr().String())
		},
	}
	return r
}

// newSiteRig allows site.test, whose end of each connection the test plays.
func newSiteRig(t testing.TB) *rig {
	r := newRig(t, Config{Allow: []string{"site.test"}}, publicAddr)
	r.site = listen(t)
	return r
}

func record[T any](r *rig, list *[]T, item T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	*list = append(*list, item)
}

func wantRecorded[T comparable](r *rig, list *[]T, want ...T) {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Equal(*list, want) {
		r.t.Errorf("recorded %+v, want %+v", *list, want)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func addrs(texts ...string) (out []netip.Addr) {
	for _, text := range texts {
		out = append(out, netip.MustParseAddr(text))
	}
	return out
}

func listen(t testing.TB) *net.TCPListener {
	l := must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	t.Cleanup(func() { _ = l.Close() })
	_ = l.SetDeadline(time.Now().Add(time.Minute))
	return l
}

// A peer is one end of a connection, scripted by the test.
type peer struct {
	net.Conn
	t      testing.TB
	in     *bufio.Reader
	served chan struct{} // closed when Serve has returned
}

func newPeer(t testing.TB, conn net.Conn) *peer {
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(20 * time.Second)) // turns a hang into a failure
	return &peer{Conn: conn, t: t, in: bufio.NewReader(conn)}
}

func (r *rig) serve(ctx context.Context, near, far net.Conn) *peer {
	served := make(chan struct{})
	go func() { defer close(served); r.Serve(ctx, far) }()
	r.t.Cleanup(func() { <-served })
	p := newPeer(r.t, near)
	p.served = served
	return p
}

func (r *rig) open() *peer {
	l := listen(r.t)
	near := must(net.Dial("tcp", l.Addr().String()))
	return r.serve(r.t.Context(), near, must(l.Accept()))
}

// handOver gives a connection to one of the proxy's other entrances.
func (r *rig) handOver(serve func(context.Context, net.Conn, string, int), host string, port int) *peer {
	l := listen(r.t)
	near, served := must(net.Dial("tcp", l.Addr().String())), make(chan struct{})
	far := must(l.Accept())
	go func() { defer close(served); serve(r.t.Context(), far, host, port) }()
	r.t.Cleanup(func() { <-served })
	p := newPeer(r.t, near)
	p.served = served
	return p
}

func (r *rig) wantReasons(want ...string) {
	r.t.Helper()
	var got []string
	r.mu.Lock()
	for _, v := range r.verdicts {
		got = append(got, v.Reason)
	}
	r.mu.Unlock()
	wantRecorded(r, &got, want...)
}

func (r *rig) accept() *peer { return newPeer(r.t, must(r.site.Accept())) }

// ask sends a request line and returns the status and body of the answer.
func (r *rig) ask(line string) (int, string) {
	p := r.open()
	defer func() { _ = p.Close() }()
	p.say(line + " HTTP/1.1\n\n")
	return p.response()
}

func crlf(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") }

func (p *peer) say(text string) {
	p.t.Helper()
	if _, err := io.WriteString(p, crlf(text)); err != nil {
		p.t.Fatal(err)
	}
}

func (p *peer) hear(text string) {
	p.t.Helper()
	got := make([]byte, len(crlf(text)))
	if n, err := io.ReadFull(p.in, got); string(got) != crlf(text) {
		p.t.Fatalf("heard %q, %v\nwant  %q", got[:n], err, crlf(text))
	}
}

// skipHead reads a start line and header.
func (p *peer) skipHead() { must(p.in.Discard(len(must(peekHead(p.in))))) }

func (p *peer) hearEOF() {
	p.t.Helper()
	if rest, err := io.ReadAll(p.in); len(rest) > 0 || err != nil {
		p.t.Fatalf("heard %q, %v; want the end", rest, err)
	}
}

func (p *peer) response() (int, string) {
	resp, err := http.ReadResponse(p.in, nil)
	if err != nil {
		p.t.Fatal(err)
	}
	defer func() { _ = resp.Body.Close() }()
	return resp.StatusCode, string(must(io.ReadAll(resp.Body)))
}
