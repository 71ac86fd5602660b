// Package netutil holds what the proxy, the key broker and the MCP gateway share: an HTTP server and trusted roots.
package netutil

import (
	"bytes"
	"context"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"
)

// Server speaks HTTP on connections that were accepted elsewhere, such as in a sandbox.
// It puts no limit on how long a reply takes.
type Server struct{ server http.Server }

// NewServer returns a server, which the caller must close.
func NewServer(handler http.Handler, maxHeaderBytes int) *Server {
	return &Server{http.Server{
		Handler: handler, MaxHeaderBytes: maxHeaderBytes, ReadHeaderTimeout: time.Minute,
		DisableGeneralOptionsHandler: true, ErrorLog: log.New(io.Discard, "", 0),
	}}
}

// Serve returns when conn is closed or ctx ends.
func (s *Server) Serve(ctx context.Context, conn net.Conn) {
	only := &connection{Conn: conn, next: make(chan net.Conn, 1)}
	only.next <- only
	defer context.AfterFunc(ctx, func() { _ = only.Close() })()
	_ = s.server.Serve(only) // which closes it
}

// Close closes every connection. It does not wait for handlers.
func (s *Server) Close() { _ = s.server.Close() }

// connection is also a listener, which accepts the connection itself and then waits until that is closed.
type connection struct {
	net.Conn
	next chan net.Conn
	once sync.Once
}

func (c *connection) Accept() (net.Conn, error) {
	if conn, ok := <-c.next; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (c *connection) Addr() net.Addr { return c.LocalAddr() }

func (c *connection) Close() error {
	err := net.ErrClosed
	c.once.Do(func() {
		err = c.Conn.Close()
		close(c.next)
	})
	return err
}

// CertPool adds the operator's certificate authorities to the system's. With no extra PEM it returns nil, which
// to crypto/tls means the system's alone. It returns false if extra is not empty and holds no certificate.
func CertPool(extra []byte) (*x509.CertPool, bool) {
	if len(extra) == 0 {
		return nil, true
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	// Files that were joined together can each bring a byte-order mark.
	return pool, pool.AppendCertsFromPEM(bytes.ReplaceAll(extra, []byte("\ufeff"), nil))
}
