package netpolicy

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/paddock-run/paddock/netpolicy/rule"

	"github.com/paddock-run/paddock/internal/errs/panics"
	"github.com/paddock-run/paddock/internal/streams"
)

const (
	httpPort  = 80
	httpsPort = 443

	// sniffPatience is how long bytes that fit several protocols are held, on a port that takes any.
	sniffPatience = 200 * time.Millisecond
)

// inspect carries a tunnel or a direct connection, keeps the client from naming
// any host but r's, and closes upstream.
func (p *Proxy) inspect(ctx context.Context, c *client, r *route, upstream net.Conn) {
	release := closeWith(ctx, upstream)
	defer release()
	webPort := r.verdict.Port == httpPort || r.verdict.Port == httpsPort

	stopListening := func() {}
	if r.relay() == nil {
		stopListening = c.listen(upstream)
	}
	speaks, sent, err := c.identify(ctx, upstream, webPort)
	stopListening()
	switch {
	case errors.Is(err, io.EOF) && r.relay() == nil: // the server may still have something to say
		closeWrite(upstream)
		_ = streams.Copy(c.conn, upstream)
		return
	case err != nil:
		return
	case speaks == speaksOther && webPort:
		p.report(r.verdict.refused(ReasonBadProtocol))
		return
	case speaks == speaksOther, speaks == speaksSSH:
		_, _ = c.in.Discard(sent)
		sent = 0
	}

	// Start afresh if the server has had unchecked bytes, or a company proxy expects plain HTTP in vain.
	if sent > 0 || r.relay() != nil && speaks != speaksHTTP {
		release()
		r.plain = r.plain && speaks == speaksHTTP
		if upstream = p.reopen(ctx, r); upstream == nil {
			return
		}
		defer closeWith(ctx, upstream)()
	}
	switch speaks {
	case speaksHTTP:
		for p.serveInner(ctx, c, r, upstream) {
			upstream = nil
		}
	case speaksTLS:
		filter := &tlsFilter{in: c.in, host: r.host, report: func(reason string) { p.report(r.verdict.refused(reason)) }}
		c.tunnel(upstream, filter, upstream)
	default:
		c.tunnel(upstream, c.in, upstream)
	}
}

// listen passes on what a server says before the client has spoken, until stop is called.
func (c *client) listen(upstream net.Conn) (stop func()) {
	done := make(chan struct{})
	go panics.Handle(func() {
		defer close(done)
		if err := streams.Copy(c.conn, upstream); err == nil {
			closeWrite(c.conn)
		} else if !isTimeout(err) {
			c.abort()
		}
	}, func(error) { c.abort() })()
	return func() {
		_ = upstream.SetReadDeadline(longAgo)
		<-done
		_ = upstream.SetReadDeadline(time.Time{})
	}
}

// identify waits until the client's protocol is known, and consumes nothing. Except on a web port, a
// client that pauses first may be waiting for a reply: its bytes so far go upstream, and count as sent.
// They are never a whole hello or request line.
func (c *client) identify(ctx context.Context, upstream net.Conn, webPort bool) (speaks protocol, sent int, err error) {
	defer c.setReadDeadline(ctx, time.Time{})
	for seen := 0; ; {
		_, err := c.in.Peek(seen + 1)
		start, _ := c.in.Peek(c.in.Buffered())
		switch {
		case err == nil:
			if speaks = sniff(start); speaks != undecided {
				return speaks, sent, nil
			}
			if seen == 0 && !webPort {
				c.setReadDeadline(ctx, time.Now().Add(sniffPatience))
			}
			if seen = len(start); sent == 0 {
				continue
			}
		case errors.Is(err, io.EOF) && seen > 0 && !isRequestStart(start):
			return speaksOther, sent, nil
		case !isTimeout(err) || ctx.Err() != nil || webPort || seen == 0:
			return undecided, sent, err
		}
		c.setReadDeadline(ctx, time.Time{})
		if _, err := upstream.Write(start[sent:]); err != nil {
			return undecided, sent, err
		}
		sent = len(start)
	}
}

// isRequestStart reports whether start lacks only its line end to be an HTTP request.
func isRequestStart(start []byte) bool { return sniffLine([]byte(string(start)+"\n")) == speaksHTTP }

// serveInner forwards one HTTP request from inside a connection to r's host, over upstream
// or, if that is nil, a new connection. It reports whether another request may follow.
func (p *Proxy) serveInner(ctx context.Context, c *client, r *route, upstream net.Conn) bool {
	c.setReadDeadline(ctx, time.Now().Add(headTimeout))
	req, err := c.readInner(r.host)
	c.setReadDeadline(ctx, time.Time{})
	if v, ok := errors.AsType[violation](err); ok {
		p.turnAway(c, "", r, r.verdict.refused(string(v)))
	}
	if err != nil {
		return false
	}
	if upstream == nil {
		if upstream = p.reopen(ctx, r); upstream == nil {
			c.refuse(req.method, r.host, r.verdict)
			return false
		}
	}
	return p.forward(ctx, c, req, r, upstream)
}

// readInner reads a request that is meant for a server, not a proxy, and names no host but host.
func (c *client) readInner(host rule.Host) (*request, error) {
	const errProtocol, errMismatch = violation(ReasonBadProtocol), violation(ReasonHostMismatch)
	head, err := peekHead(c.in)
	if errors.Is(err, errHeadTooLarge) {
		return nil, errProtocol
	} else if err != nil {
		return nil, err
	}
	parsed, err := http.ReadRequest(c.in)
	if err != nil || parsed.ProtoMajor != 1 || strings.EqualFold(parsed.Method, http.MethodConnect) {
		return nil, errProtocol
	}
	req := &request{method: parsed.Method, path: parsed.RequestURI, parsed: parsed}
	if req.header, err = headerOf(head); err != nil {
		return nil, errProtocol
	}
	if req.path != "*" && !strings.HasPrefix(req.path, "/") {
		req.path = ""
		if req.setURL(parsed.RequestURI) != nil {
			return nil, errProtocol
		}
		if !names(req.host, host) {
			return nil, errMismatch
		}
	}
	for _, value := range req.header["Host"] {
		if name, _ := splitAuthority(value, 0); !names(name, host) {
			return nil, errMismatch
		}
	}
	return req, nil
}

// names reports whether text, as a server gets it, means host. Servers do not apply IDNA.
func names(text string, host rule.Host) bool {
	parsed, err := rule.ParseHost(text)
	return err == nil && parsed == host && isPrintable(text)
}
