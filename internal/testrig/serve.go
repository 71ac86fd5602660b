package testrig

import (
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
)

// Serve answers HTTP on a new port of loopback until the test ends.
func Serve(t testing.TB, handler http.HandlerFunc) (port int) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().(*net.TCPAddr).Port
}
