package podman

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"path"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/container/internal/launch"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

// systemd keeps the socket while the service restarts, so the remembered facts stay in use.
func TestSeccompIsNeverTakenFromMemory(t *testing.T) {
	socket, factsDir := filepath.Join(testrig.TempDir(t), "s"), t.TempDir()
	listener, err := net.Listen("unix", socket)
	assert.NoError(t, err)
	var profile atomic.Value
	service := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Libpod-Api-Version", "5.0.0")
		if path.Base(r.URL.Path) == "info" {
			fmt.Fprintf(w, `{"host": {"security": {"seccompEnabled": true, "seccompProfilePath": %q}}}`, profile.Load())
		} else {
			fmt.Fprint(w, `{"OCIConfigPath": "/only/the/service/can/read/this"}`)
		}
	})}
	go func() { _ = service.Serve(listener) }()
	defer service.Close()

	profile.Store("/usr/share/containers/seccomp.json")
	r, err := ConnectRemembering(t.Context(), container.Endpoint{Runtime: "podman", Host: "unix://" + socket}, factsDir)
	assert.NoError(t, err)
	defer r.Close()
	assert.Lacks(t, assert.Read(t, r.factsFile), "Seccomp")
	c := &created{Runtime: r, id: "id"}
	assert.NoError(t, c.audit(t.Context()))
	profile.Store("unconfined")
	if err := c.audit(t.Context()); !errors.Is(err, launch.ErrNoSeccomp) {
		t.Errorf("got %v", err)
	}
}
