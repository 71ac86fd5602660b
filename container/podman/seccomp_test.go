package podman

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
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

// The container's configuration is this user's file, so the service behind the socket is now what this user would run.
func TestARememberedRootlessIsCheckedAgainstTheContainer(t *testing.T) {
	readable := filepath.Join(t.TempDir(), "config.json")
	assert.NoError(t, os.WriteFile(readable, []byte(`{"linux": {"seccomp": {}}}`), 0o600))
	for name, config := range map[string]string{"readable": readable, "unreadable": readable + ".absent"} {
		t.Run(name, func(t *testing.T) {
			socket, factsDir := filepath.Join(testrig.TempDir(t), "s"), t.TempDir()
			listener, err := net.Listen("unix", socket)
			assert.NoError(t, err)
			var rootless atomic.Bool
			var asked atomic.Int32
			service := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Libpod-Api-Version", "5.0.0")
				if path.Base(r.URL.Path) == "info" {
					asked.Add(1)
					fmt.Fprintf(w, `{"host": {"security": {"seccompEnabled": true, "rootless": %t}}}`, rootless.Load())
				} else {
					fmt.Fprintf(w, `{"OCIConfigPath": %q}`, config)
				}
			})}
			go func() { _ = service.Serve(listener) }()
			defer service.Close()
			connect := func() *created {
				r, err := ConnectRemembering(t.Context(), container.Endpoint{Runtime: "podman", Host: "unix://" + socket}, factsDir)
				assert.NoError(t, err)
				t.Cleanup(func() { _ = r.Close() })
				return &created{Runtime: r, id: "id"}
			}

			rootless.Store(os.Geteuid() == 0)
			connect()
			rootless.Store(os.Geteuid() != 0)
			if err := connect().audit(t.Context()); !errors.Is(err, errRootlessChanged) {
				t.Fatalf("got %v", err)
			}
			again := connect()
			asked.Store(0)
			assert.NoError(t, again.audit(t.Context()))
			assert.Equal(t, asked.Load() > 0, config != readable, "the service was asked again")
		})
	}
}
