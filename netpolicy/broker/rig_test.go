package broker

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/netutil"
)

const (
	key   = "sk-fake-0123456789abcdef"
	token = "token-of-this-run"
	// A reply of 100 tokens, which cost $1.
	reply100 = `{"model":"m","usage":{"in":60,"out":40}}`
)

var rules = &UsageRules{
	At: []string{"usage", "message.usage"}, Model: []string{"model"},
	InputTokens: "in", OutputTokens: "out", CachedTokens: "details.cached", ReasoningTokens: "thought",
}

type rig struct {
	*Broker
	t     *testing.T
	meter *Meter

	mu       sync.Mutex
	verdicts []event.Egress
	warnings []string
	spent    []event.Usage
	received []*http.Request
}

func newRig(t *testing.T, caps Caps, upstream http.HandlerFunc, changes ...func(*Config)) *rig {
	r := &rig{t: t}
	locked := func(change func()) { r.mu.Lock(); defer r.mu.Unlock(); change() }
	// Over pipes, so that a test can run in fake time.
	server := netutil.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		locked(func() { r.received = append(r.received, request) })
		_, _ = io.Copy(io.Discard, request.Body)
		upstream(w, request)
	}), maxHeaderBytes)
	t.Cleanup(server.Close)
	r.meter = &Meter{Caps: caps, Prices: Prices{"m": {Input: 1e4, Output: 1e4}}, Stop: func(Excess) {}, Emit: func(body event.Body) {
		switch body := body.(type) {
		case *event.Warning:
			locked(func() { r.warnings = append(r.warnings, body.Text) })
		case *event.Usage:
			locked(func() { r.spent = append(r.spent, *body) })
		}
	}}
	config := Config{
		Upstream: &url.URL{Scheme: "http", Host: "model.test", Path: "/base/"}, Key: key, Token: token, Header: "Authorization", Prefix: "Bearer ",
		PassHeaders: []string{"x-version", "x-own-*"}, PassQuery: []string{"alt"}, Meter: r.meter,
		Routes: []Route{
			{Method: "POST", Path: "/chat", Usage: rules}, {Method: "POST", Path: "/models/{model}:run", Usage: rules}, {Method: "POST", Path: "/count"},
		},
		Dial: func(context.Context, string, string, int) (net.Conn, error) {
			near, far := net.Pipe()
			go server.Serve(t.Context(), far)
			return near, nil
		},
		Report: func(verdict event.Egress) { locked(func() { r.verdicts = append(r.verdicts, verdict) }) },
	}
	for _, change := range changes {
		change(&config)
	}
	r.Broker = New(config)
	t.Cleanup(func() { r.Close(0) })
	return r
}

func dialOnly(server *httptest.Server) func(context.Context, string, string, int) (net.Conn, error) {
	return func(ctx context.Context, _, _ string, _ int) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", server.Listener.Addr().String())
	}
}

func says(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }
}

const withToken = "Authorization: Bearer " + token + "\r\n"

// write sends a request as it is written.
func (r *rig) write(line, headers, body string) net.Conn {
	near, far := net.Pipe()
	r.t.Cleanup(func() { _ = near.Close() })
	go r.Serve(r.t.Context(), far)
	if !strings.Contains(headers, "Content-Length") {
		headers += fmt.Sprintf("Content-Length: %d\r\n", len(body))
	}
	go func() {
		_, _ = fmt.Fprintf(near, "%s HTTP/1.1\r\nHost: elsewhere.test\r\n%s\r\n%s", line, headers, body)
	}()
	return near
}

// open also reads the head of the reply.
func (r *rig) open(line, headers, body string) (*http.Response, net.Conn) {
	near := r.write(line, headers, body)
	_ = near.SetDeadline(time.Now().Add(2 * abandonLimit))
	reply, err := http.ReadResponse(bufio.NewReader(near), nil)
	if err != nil {
		r.t.Errorf("%s: %v", line, err)
		return &http.Response{Body: http.NoBody}, near
	}
	return reply, near
}

type answered struct {
	status int
	header http.Header
	body   string
	err    error
}

func (r *rig) send(line, headers, body string) answered {
	reply, _ := r.open(line, headers, body) //nolint:bodyclose // its connection is closed with the test
	text, err := io.ReadAll(reply.Body)
	return answered{reply.StatusCode, reply.Header, string(text), err}
}

func (r *rig) chat() int { return r.send("POST /chat", withToken, "{}").status }

func (r *rig) calls() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.received)
}

func (r *rig) lastVerdict() event.Egress {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.verdicts[len(r.verdicts)-1]
}

func (r *rig) warned(text string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.warnings, func(warning string) bool { return strings.Contains(warning, text) })
}

// usages gives each usage event's model, input, cached and output tokens, and cost.
func (r *rig) usages() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var all []string
	for _, u := range r.spent {
		text := fmt.Sprintf("%s %d+%d+%d", u.Model, u.InputTokens, u.CachedTokens, u.OutputTokens)
		if u.CostUSD != nil {
			text += fmt.Sprintf(" $%.6g", *u.CostUSD)
		}
		all = append(all, text)
	}
	return strings.Join(all, ", ")
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}
