package netutil

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/paddock-run/paddock/internal/errs/panics"
)

// Server speaks HTTP on connections that were accepted elsewhere, such as in a sandbox.
// It puts no limit on how long a reply takes.
type Server struct {
	server   *http.Server
	accepted connections
}

// NewServer starts a server, which the caller must close.
func NewServer(handler http.Handler, maxHeaderBytes int) *Server {
	s := &Server{accepted: connections{next: make(chan net.Conn), closed: make(chan struct{})}}
	s.server = &http.Server{
		Handler: handler, MaxHeaderBytes: maxHeaderBytes, ReadHeaderTimeout: time.Minute,
		DisableGeneralOptionsHandler: true, ErrorLog: log.New(io.Discard, "", 0),
	}
	go panics.Handle(func() { _ = s.server.Serve(&s.accepted) }, nil)()
	return s
}

// Serve returns when conn is closed or ctx ends.
func (s *Server) Serve(ctx context.Context, conn net.Conn) {
	served := &connection{Conn: conn, closed: make(chan struct{})}
	defer func() { _ = served.Close() }()
	select {
	case s.accepted.next <- served:
	case <-s.accepted.closed:
		return
	}
	select {
	case <-served.closed:
	case <-ctx.Done():
	}
}

// Close closes every connection. It does not wait for handlers.
func (s *Server) Close() { _ = s.server.Close() }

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
