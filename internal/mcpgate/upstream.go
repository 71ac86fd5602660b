package mcpgate

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/net/http/httpproxy"

	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/netutil"
	"github.com/paddock-run/paddock/internal/text/redact"
)

const (
	maxTools     = 1000
	maxRedirects = 5
)

// upstream is one server on the host.
type upstream struct {
	name    string
	spec    request.MCPServer
	process *process // nil unless it has a command
	client  *http.Client
	session *mcp.ClientSession
	tools   []*mcp.Tool
	warned  sync.Once
}

func (u *upstream) open(ctx context.Context, config Config) error {
	err := u.connect(ctx, config)
	if err == nil {
		return nil
	}
	err = cmp.Or(context.Cause(ctx), err)
	if u.process != nil {
		u.process.stop() // so that its last words are in
	}
	return fmt.Errorf("the MCP server %s did not start: %s", u.name, config.Secrets.Text(u.explain(err)))
}

func (u *upstream) connect(ctx context.Context, config Config) (err error) {
	var transport mcp.Transport
	if u.spec.URL != "" {
		u.client = newClient(u.spec.Headers, config)
		transport = &mcp.StreamableClientTransport{Endpoint: u.spec.URL, HTTPClient: u.client, DisableStandaloneSSE: true, MaxEventSize: maxReplyBytes}
	} else {
		if u.process, err = startProcess(u.spec, config.Secrets); err != nil {
			return err
		}
		transport = u.process.transport()
	}
	// With no capabilities, a server cannot ask for roots, sampling or input.
	client := mcp.NewClient(identity, &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}})
	if u.session, err = client.Connect(ctx, transport, nil); err != nil {
		return err
	}
	if has := u.session.InitializeResult().Capabilities; has == nil || has.Tools == nil {
		return nil
	}
	for tool, err := range u.session.Tools(ctx, nil) {
		if err != nil {
			return err
		}
		if len(u.tools) == maxTools {
			return fmt.Errorf("it lists over %d tools: set it up to list fewer", maxTools)
		}
		if tool != nil {
			u.tools = append(u.tools, tool)
		}
	}
	return nil
}

func (u *upstream) close() {
	if u.process != nil {
		u.process.stop() // first, since the session waits for a write that the server does not read
	}
	if u.session != nil {
		_ = u.session.Close()
	}
	if u.client != nil {
		u.client.CloseIdleConnections()
	}
}

// explain is for the operator, and never for the sandbox.
func (u *upstream) explain(err error) string {
	if network, ok := errors.AsType[*net.OpError](err); ok {
		err = network.Err // without the address
	} else if call, ok := errors.AsType[*url.Error](err); ok {
		err = call.Err
	}
	text := u.withoutAddress(err.Error())
	if u.process != nil {
		if said := u.process.stderr.String(); said != "" {
			text += ". Its stderr ends: " + said
		}
	}
	return text
}

// isTransportError sees through the SDK, which gives a failed HTTP request a JSON-RPC code.
func isTransportError(err error) bool {
	_, failed := errors.AsType[*url.Error](err)
	return failed
}

func (u *upstream) withoutAddress(text string) string {
	address, err := url.Parse(u.spec.URL)
	if err != nil || address.Hostname() == "" {
		return text
	}
	return strings.NewReplacer(u.spec.URL, redact.Mask, address.Host, redact.Mask, address.Hostname(), redact.Mask).Replace(text)
}

// newClient sets no limit on how long a reply takes.
func newClient(headers map[string]string, config Config) *http.Client {
	proxy := (&httpproxy.Config{HTTPProxy: config.Proxy.HTTP, HTTPSProxy: config.Proxy.HTTPS, NoProxy: config.Proxy.NoProxy}).ProxyFunc()
	roots, _ := netutil.CertPool(config.CACerts) // a file with no certificate adds no trust
	return &http.Client{
		Transport: withHeaders{headers: headers, Transport: &http.Transport{
			Proxy:               func(r *http.Request) (*url.URL, error) { return proxy(r.URL) },
			DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
			TLSClientConfig:     &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
			TLSHandshakeTimeout: 30 * time.Second, IdleConnTimeout: 30 * time.Second,
			ForceAttemptHTTP2: true, MaxResponseHeaderBytes: maxHeaderBytes,
		}},
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if first := via[0].URL; next.URL.Scheme != first.Scheme || next.URL.Host != first.Host || len(via) > maxRedirects {
				return errors.New("it redirects to another host, or in a loop, and paddock does not follow: give the final URL")
			}
			return nil
		},
	}
}

type withHeaders struct {
	*http.Transport
	headers map[string]string
}

func (t withHeaders) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	for name, value := range t.headers {
		r.Header.Set(name, value)
	}
	response, err := t.Transport.RoundTrip(r)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxReplyBytes)
	}
	return response, err
}
