// Package broker stands between a harness and its model's API. It holds the key,
// passes on only the declared calls, and meters them from the replies.
//
// It knows no provider: routes and usage rules are data.
package broker

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/redact"
)

// The words of the broker's egress events.
const (
	Rule = "broker" // what allows a call

	ReasonToken    = "broker_token"
	ReasonRoute    = "broker_route"
	ReasonBody     = "broker_body"
	ReasonBudget   = "broker_budget"
	ReasonRedirect = "broker_redirect"
	// ReasonUnreachable stands beside Allowed.
	ReasonUnreachable = "broker_unreachable"
)

const (
	maxHeaderBytes  = 64 << 10
	maxRequestBytes = 32 << 20
	maxErrorBytes   = 1 << 20
	// maxRequests bounds the bodies in memory. More wait their turn.
	maxRequests = 16
	// stallLimit is how long a harness may leave a reply unread before it counts as gone.
	stallLimit = 30 * time.Second
)

// Config is one run's broker.
type Config struct {
	Upstream *url.URL // http or https, with the base path
	Key      string   // empty if the upstream needs none
	Token    string   // what the harness has in its place
	// Header carries the token in and the key out, each after Prefix.
	Header, Prefix string
	// PassHeaders and PassQuery name all else of a request that goes on, besides its body.
	PassHeaders, PassQuery []string
	Routes                 []Route

	Dial    func(ctx context.Context, scheme, host string, port int) (net.Conn, error)
	CACerts []byte // PEM, trusted beside the system's roots
	Meter   *Meter
	Report  func(event.Egress)
}

// Broker serves connections from one sandbox.
type Broker struct {
	config    Config
	port      int
	key       redact.Set
	transport *http.Transport
	server    *http.Server
	accepted  connections
	requests  chan struct{}

	// ctx is that of calls to the upstream, which outlive the harness's connection.
	ctx    context.Context
	cancel context.CancelFunc

	mu       sync.Mutex
	closed   bool
	handlers sync.WaitGroup
}

// New starts a broker, which the caller must close.
func New(config Config) *Broker {
	b := &Broker{
		config: config, requests: make(chan struct{}, maxRequests),
		accepted: connections{next: make(chan net.Conn), closed: make(chan struct{})},
	}
	b.ctx, b.cancel = context.WithCancel(context.Background())
	b.key.Add(config.Key)
	upstream := config.Upstream
	b.port, _ = strconv.Atoi(cmp.Or(upstream.Port(), map[string]string{"http": "80", "https": "443"}[upstream.Scheme]))
	b.transport = &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			return config.Dial(b.ctx, upstream.Scheme, upstream.Hostname(), b.port)
		},
		TLSClientConfig:     &tls.Config{RootCAs: roots(config.CACerts), MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout: 30 * time.Second, IdleConnTimeout: 30 * time.Second,
		ForceAttemptHTTP2: true, DisableCompression: true,
		MaxIdleConnsPerHost: maxRequests, MaxResponseHeaderBytes: maxHeaderBytes,
	}
	b.server = &http.Server{
		Handler: http.HandlerFunc(b.handle), MaxHeaderBytes: maxHeaderBytes, ReadHeaderTimeout: time.Minute,
		DisableGeneralOptionsHandler: true, ErrorLog: log.New(io.Discard, "", 0),
	}
	go func() { _ = b.server.Serve(&b.accepted) }()
	return b
}

// roots is nil, for the system's alone, unless there is something to add.
func roots(extra []byte) *x509.CertPool {
	if len(extra) == 0 {
		return nil
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	pool.AppendCertsFromPEM(extra)
	return pool
}

// Serve speaks HTTP on conn until it is closed or ctx ends. A call that is under way goes on without it.
func (b *Broker) Serve(ctx context.Context, conn net.Conn) {
	served := &connection{Conn: conn, closed: make(chan struct{})}
	defer func() { _ = served.Close() }()
	select {
	case b.accepted.next <- served:
	case <-b.accepted.closed:
		return
	}
	select {
	case <-served.closed:
	case <-ctx.Done():
	}
}

// Close gives the calls under way a grace period, and returns once all are metered.
func (b *Broker) Close(grace time.Duration) {
	b.mu.Lock()
	b.closed = true
	b.mu.Unlock()
	_ = b.server.Close()
	defer time.AfterFunc(grace, b.cancel).Stop()
	b.handlers.Wait()
	b.cancel()
	b.transport.CloseIdleConnections()
}

// enter counts a handler in, unless the broker is closed.
func (b *Broker) enter() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.closed {
		b.handlers.Add(1)
	}
	return !b.closed
}

// connections is a listener for connections that were accepted elsewhere.
type connections struct {
	next   chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (c *connections) Accept() (net.Conn, error) {
	select {
	case conn := <-c.next:
		return conn, nil
	case <-c.closed:
		return nil, net.ErrClosed
	}
}

func (c *connections) Close() error {
	c.once.Do(func() { close(c.closed) })
	return nil
}

func (*connections) Addr() net.Addr { return &net.TCPAddr{} }

// connection tells when the server is done with it.
type connection struct {
	net.Conn
	closed chan struct{}
	once   sync.Once
}

func (c *connection) Close() error {
	err := net.ErrClosed
	c.once.Do(func() {
		err = c.Conn.Close()
		close(c.closed)
	})
	return err
}

// ParseUpstream reads a base URL. Its error does not repeat the text, which may hold a password.
func ParseUpstream(text string) (*url.URL, error) {
	address, err := url.Parse(text)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "" {
		return nil, errors.New("is not an http or https URL: write one such as https://gateway.example/v1")
	}
	if port, err := strconv.ParseUint(cmp.Or(address.Port(), "1"), 10, 16); err != nil || port == 0 {
		return nil, errors.New("has a port that is not from 1 to 65535: correct it")
	}
	if address.User != nil || address.RawQuery != "" || address.ForceQuery || address.Fragment != "" {
		return nil, errors.New("has a login, a query or a fragment, which the key broker does not send: leave that out")
	}
	return address, nil
}
