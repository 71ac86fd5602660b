package launch_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/container/docker"
	"github.com/paddock-run/paddock/container/internal/launch"
	"github.com/paddock-run/paddock/container/internal/reach"
	"github.com/paddock-run/paddock/container/podman"
	"github.com/paddock-run/paddock/internal/testrig"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rig is the real engine behind a proxy, which learns the stage's volume and can spoil a request.
type rig struct {
	t      *testing.T
	info   testrig.EngineInfo
	direct *http.Transport
	spec   container.Spec
	host   string // the proxy's

	mutex  sync.Mutex
	volume string
	refuse func(*http.Request) bool
	edit   func(info map[string]any) // changes what the engine says of itself
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, info: testrig.Engine(t)}
	if r.info.Runtime == "kubernetes" {
		t.Skip("a cluster has no volumes to leave")
	}
	r.direct = &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", reach.Socket(r.info.Host))
	}}
	r.spec = container.Spec{
		Name: "paddock-copy-" + strings.ToLower(rand.Text()), Image: testrig.BusyboxImage(t), Command: []string{"/bin/cat"},
		UID: 65532, GID: 65532, Copy: true, Mounts: []container.Mount{{Source: testrig.TempDir(t), Target: "/workspace"}},
	}
	socket := filepath.Join(testrig.TempDir(t), "s")
	listener, err := net.Listen("unix", socket)
	must(t, err)
	server := &http.Server{Handler: http.HandlerFunc(r.serve)}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	r.host = "unix://" + socket
	return r
}

func (r *rig) serve(w http.ResponseWriter, request *http.Request) {
	r.mutex.Lock()
	if r.volume == "" && strings.Contains(request.URL.Path, "/containers/") {
		var holder struct{ Mounts []struct{ Name string } }
		if r.get("/containers/"+launch.HolderName(r.spec.Name)+"/json", &holder) && len(holder.Mounts) > 0 {
			r.volume = holder.Mounts[0].Name
		}
	}
	refused := r.refuse != nil && r.refuse(request)
	r.mutex.Unlock()
	if refused {
		http.Error(w, "refused by the test", http.StatusInternalServerError)
		return
	}
	if strings.HasSuffix(request.URL.Path, "/info") {
		r.describe(w, request.URL.Path)
		return
	}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "engine"})
	proxy.Transport, proxy.FlushInterval, proxy.ErrorLog = r.direct, -1, log.New(io.Discard, "", 0)
	proxy.ServeHTTP(w, request)
}

// descriptions are kept, by path, because Podman is slow to give one.
var descriptions sync.Map

func (r *rig) describe(w http.ResponseWriter, path string) {
	kept, ok := descriptions.Load(path)
	if !ok {
		var text json.RawMessage
		r.get(path, &text)
		kept, _ = descriptions.LoadOrStore(path, text)
	}
	var info map[string]any
	if json.Unmarshal(kept.(json.RawMessage), &info) == nil && r.edit != nil {
		r.edit(info)
	}
	_ = json.NewEncoder(w).Encode(info)
}

// get asks the engine itself, through the Docker API that both serve, and says whether the thing exists.
func (r *rig) get(path string, into any) bool {
	resp, err := (&http.Client{Transport: r.direct}).Get("http://engine" + path)
	if err != nil {
		r.t.Error(err)
		return false
	}
	defer resp.Body.Close()
	_ = json.NewDecoder(resp.Body).Decode(into)
	return resp.StatusCode != http.StatusNotFound
}

func (r *rig) connect() container.Runtime {
	var engine container.Runtime
	var err error
	if r.info.Runtime == "docker" {
		engine, err = docker.Connect(r.t.Context(), container.Endpoint{Host: r.host})
	} else {
		engine, err = podman.Connect(r.t.Context(), container.Endpoint{Host: r.host})
	}
	must(r.t, err)
	r.t.Cleanup(func() { _ = engine.Close() })
	return engine
}

// left lists what the engine still has of the spec.
func (r *rig) left() (paths []string) {
	r.t.Helper()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.volume == "" {
		r.t.Fatal("no volume was ever seen")
	}
	for _, path := range []string{"/containers/" + r.spec.Name + "/json", "/containers/" + launch.HolderName(r.spec.Name) + "/json", "/volumes/" + r.volume} {
		if r.get(path, new(any)) {
			paths = append(paths, path)
		}
	}
	return paths
}

func (r *rig) wantNothingLeft() {
	r.t.Helper()
	if left := r.left(); left != nil {
		r.t.Errorf("left on the engine: %v", left)
	}
}

// shell runs a script to its end, and returns all that it printed.
func (r *rig) shell(script string) string {
	r.t.Helper()
	r.spec.Command = []string{"/bin/sh", "-c", "exec 2>&1; " + script}
	c, err := r.connect().Start(r.t.Context(), r.spec)
	must(r.t, err)
	output, err := io.ReadAll(c.Stream())
	must(r.t, err)
	must(r.t, c.Remove(r.t.Context()))
	return string(output)
}
