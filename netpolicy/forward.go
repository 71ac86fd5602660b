package netpolicy

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/paddock-run/paddock/internal/errs/panics"
	"github.com/paddock-run/paddock/internal/streams"
)

// forward carries one plain HTTP request and its response, both at once, closes
// upstream, and reports whether the client's connection can carry another.
func (p *Proxy) forward(ctx context.Context, c *client, req *request, r *route, upstream net.Conn) bool {
	defer closeWith(ctx, upstream)()
	v := r.verdict
	if r.relay() != nil && req.echoes() { // the answer would hold the proxy's credentials
		p.turnAway(c, req.method, r, v.refused(ReasonBadRequest))
		return false
	}
	sent := make(chan bool, 1)
	go panics.Handle(func() { sent <- c.send(req, r, upstream) }, func(error) {
		sent <- false
		c.abort()
	})()
	stopSending := sync.OnceValue(func() bool {
		c.setReadDeadline(ctx, longAgo)
		defer c.setReadDeadline(ctx, time.Time{})
		_ = upstream.SetWriteDeadline(longAgo)
		defer func() { _ = upstream.SetWriteDeadline(time.Time{}) }()
		return <-sent
	})
	defer stopSending()

	in := bufio.NewReaderSize(upstream, maxHead)
	resp, err := c.finalResponse(req, in) //nolint:bodyclose // Close would drain it; the connection is closed instead
	if err != nil {
		c.answer(req.method, http.StatusBadGateway, v.authority()+" sent no valid HTTP response")
		return false
	}
	if v.Reason = companyFailure(resp); v.Reason != "" && r.relay() != nil {
		p.turnAway(c, req.method, r, v)
		return false
	}
	if resp.StatusCode == http.StatusSwitchingProtocols {
		if stopSending() && writeHead(c.conn, statusLine(resp), withUpgrade(resp.Header)) == nil {
			c.tunnel(upstream, c.in, in)
		}
		return false
	}
	return c.respond(req, resp) && stopSending()
}

// turnAway reports v, and tells a client that speaks HTTP.
func (p *Proxy) turnAway(c *client, method string, r *route, v Verdict) {
	p.report(v)
	c.refuse(method, r.host, v)
}

// send writes the request and reports whether all of it went. It then watches
// for the client to leave, until a read deadline interrupts it.
func (c *client) send(req *request, r *route, upstream net.Conn) bool {
	header := endToEnd(req.header)
	if req.upgrades() {
		header = withUpgrade(req.header)
	}
	header.Del("Host")
	chunked := req.parsed.ContentLength < 0
	if chunked || req.header.Get("Content-Length") != "" {
		setFraming(header, req.parsed.ContentLength)
	}
	site, target := strings.TrimSuffix(r.verdict.authority(), ":80"), req.path
	if via := r.relay(); via != nil {
		target = "http://" + site + strings.TrimPrefix(target, "*") // RFC 9112, section 3.2.4
		via.authorize(header)
	}
	start := fmt.Sprintf("%s %s HTTP/1.1\r\nHost: %s", req.method, target, site)
	err := writeHead(upstream, start, header)
	if err == nil {
		err = writeBody(upstream, req.parsed.Body, chunked, &req.parsed.Trailer)
	}
	complete := err == nil
	if complete {
		_, err = c.in.Peek(1)
	}
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		closeWrite(upstream)
	case err != nil && !errors.Is(err, streams.ErrWrite) && !isTimeout(err):
		c.abort()
	}
	return complete
}

// isTimeout knows a multiplexer's own deadline error too.
func isTimeout(err error) bool {
	var netErr net.Error
	return errors.As(err, &netErr) && netErr.Timeout()
}

func (r *request) echoes() bool {
	return strings.EqualFold(r.method, http.MethodTrace) || strings.EqualFold(r.method, "TRACK")
}

// namesHosts matches the upgrades after which a client could name another site.
var namesHosts = regexp.MustCompile(`(?i)h2|http|tls`)

// upgrades reports whether the client asks to switch protocols. A server may ignore
// that wish, and the proxy does for namesHosts or with a body still in flight.
func (r *request) upgrades() bool {
	if slices.ContainsFunc(r.header["Upgrade"], namesHosts.MatchString) {
		return false
	}
	return r.header.Get("Upgrade") != "" && httpguts.HeaderValuesContainsToken(r.header["Connection"], "upgrade") &&
		r.parsed.ContentLength == 0 && r.parsed.ProtoAtLeast(1, 1)
}

// finalResponse passes on interim responses, such as 100 Continue, and returns the one after them.
func (c *client) finalResponse(req *request, in *bufio.Reader) (*http.Response, error) {
	for {
		head, err := peekHead(in)
		if err != nil {
			return nil, err
		}
		resp, err := http.ReadResponse(in, req.parsed)
		if err != nil {
			return nil, err
		}
		if resp.Header, err = headerOf(head); err != nil {
			return nil, err
		}
		switching := resp.StatusCode == http.StatusSwitchingProtocols
		switch {
		case resp.StatusCode < http.StatusContinue, switching && !req.upgrades():
			return nil, errors.New("unexpected status")
		case resp.StatusCode >= http.StatusOK, switching:
			return resp, nil
		case req.parsed.ProtoAtLeast(1, 1):
			if err := writeHead(c.conn, statusLine(resp), endToEnd(resp.Header)); err != nil {
				return nil, err
			}
		}
	}
}

// respond streams resp to the client and reports whether the connection stays open.
func (c *client) respond(req *request, resp *http.Response) bool {
	modern := req.parsed.ProtoAtLeast(1, 1)
	keepAlive := modern && !req.parsed.Close
	header := endToEnd(resp.Header)
	chunked := false
	switch {
	case !bodyAllowed(req, resp):
		// Content-Length describes a body that is not sent.
	case modern || resp.ContentLength >= 0:
		setFraming(header, resp.ContentLength)
		chunked = resp.ContentLength < 0
	default:
		header.Del("Content-Length")
	}
	if !keepAlive {
		header.Set("Connection", "close")
	}
	return writeHead(c.conn, statusLine(resp), header) == nil &&
		writeBody(c.conn, resp.Body, chunked, &resp.Trailer) == nil && keepAlive
}

func bodyAllowed(req *request, resp *http.Response) bool {
	return req.method != http.MethodHead && resp.StatusCode != http.StatusNoContent && resp.StatusCode != http.StatusNotModified
}

func statusLine(resp *http.Response) string {
	return "HTTP/1.1 " + strconv.Itoa(resp.StatusCode) + " " + strings.TrimSpace(resp.Status[len("200"):])
}
