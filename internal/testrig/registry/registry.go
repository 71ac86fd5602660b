// Package registry gives a test an image registry of its own.
package registry

import (
	"io"
	"log"
	"net/http/httptest"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
)

// New starts an empty registry and returns its address, as in 127.0.0.1:40000.
// Every private engine can push to it and pull from it, over plain HTTP.
func New(t testing.TB) string {
	t.Helper()
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}
