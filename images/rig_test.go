package images_test

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/client"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/container/docker"
	"github.com/paddock-run/paddock/container/podman"
	"github.com/paddock-run/paddock/images"
	"github.com/paddock-run/paddock/images/store"
	"github.com/paddock-run/paddock/internal/testrig"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

// rig is a real engine that counts its pulls and builds, and removes their images afterwards.
type rig struct {
	store.Store
	t             *testing.T
	info          testrig.EngineInfo
	api           *client.Client
	name, dir     string
	busybox       string
	opts          images.Options
	pulls, builds atomic.Int32

	mutex    sync.Mutex
	progress []string
}

func newRig(t *testing.T) *rig {
	t.Helper()
	r := &rig{t: t, info: testrig.Engine(t), name: "t" + strings.ToLower(rand.Text()), dir: t.TempDir(), busybox: testrig.BusyboxImage(t)}
	var engine interface {
		store.Store
		io.Closer
	}
	if endpoint := (container.Endpoint{Host: r.info.Host}); r.info.Runtime == "docker" {
		engine = must(docker.Connect(t.Context(), endpoint))(t)
	} else {
		engine = must(podman.Connect(t.Context(), endpoint))(t)
	}
	r.Store = engine
	r.api = must(client.NewClientWithOpts(client.WithHost(r.info.Host), client.WithAPIVersionNegotiation()))(t)
	r.opts = images.Options{LockDir: t.TempDir(), TempDir: t.TempDir(), Report: func(p store.Progress) {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		r.progress = append(r.progress, p.Phase+" "+p.Detail)
	}}
	t.Cleanup(func() {
		_, _ = engine.Close(), r.api.Close()
		if left, _ := os.ReadDir(r.opts.TempDir); len(left) > 0 {
			t.Errorf("left %v behind", left)
		}
	})
	return r
}

func (r *rig) PullImage(ctx context.Context, ref string, login store.Login, report func(store.Progress)) error {
	if !strings.HasPrefix(ref, "127.0.0.1:") {
		return fmt.Errorf("%s is not on a test's registry", ref)
	}
	r.pulls.Add(1)
	r.removeLater(ref)
	return r.Store.PullImage(ctx, ref, login, report)
}

func (r *rig) BuildImage(ctx context.Context, build store.Build, report func(store.Progress)) error {
	r.builds.Add(1)
	r.removeLater(build.Tag)
	return r.Store.BuildImage(ctx, build, report)
}

func (r *rig) removeLater(ref string) {
	r.t.Cleanup(func() { _, _ = r.api.ImageRemove(context.Background(), ref, image.RemoveOptions{}) })
}

func (r *rig) tag(from, to string) {
	r.t.Helper()
	check(r.t, r.api.ImageTag(r.t.Context(), from, to))
	r.removeLater(to)
}

func (r *rig) write(name, content string) string {
	r.t.Helper()
	name = filepath.Join(r.dir, name)
	check(r.t, os.MkdirAll(filepath.Dir(name), 0o755))
	check(r.t, os.WriteFile(name, []byte(content), 0o644))
	return name
}

func (r *rig) build(source images.Source) (store.Image, error) {
	recipe, err := images.NewRecipe(source)
	if err != nil {
		return store.Image{}, err
	}
	return images.Build(r.t.Context(), r, r.name, recipe, r.opts)
}

func (r *rig) pull(ref string) (store.Image, error) {
	return images.Pull(r.t.Context(), r, ref, r.opts)
}

// ownBase returns a busybox image that no other test uses.
func (r *rig) ownBase() string {
	r.t.Helper()
	base := "localhost/" + r.name + ":base"
	r.tag(must(r.build(images.Source{Inline: "FROM " + r.busybox + "\nENV OWNER=" + r.name}))(r.t).ID, base)
	return base
}

// hasBuildContainer reports whether Podman's builder has a container of the image. BuildKit makes none.
func (r *rig) hasBuildContainer(ref string) bool {
	r.t.Helper()
	if r.info.Runtime != "podman" {
		return false
	}
	id := strings.TrimPrefix(must(r.InspectImage(r.t.Context(), ref))(r.t).ID, "sha256:")
	request := must(http.NewRequestWithContext(r.t.Context(), http.MethodGet, "http://engine/v4.0.0/libpod/containers/json?all=true&external=true", nil))(r.t)
	response, err := r.api.HTTPClient().Do(request)
	check(r.t, err)
	defer response.Body.Close()
	return strings.Contains(string(must(io.ReadAll(response.Body))(r.t)), id)
}

func (r *rig) reported() string { return strings.Join(r.progress, "\n") }

func (r *rig) logIn(server *testRegistry, password string) {
	auth := base64.StdEncoding.EncodeToString([]byte("user:" + password))
	r.opts.AuthFiles = []string{r.write("auth.json", fmt.Sprintf(`{"auths":{%q:{"auth":%q}}}`, server.host, auth))}
}

type testRegistry struct {
	*httptest.Server
	host, password string
}

// newRegistry serves a registry on loopback. With a password it is private, and repeats a wrong one in its refusal.
func newRegistry(t *testing.T, password string) *testRegistry {
	t.Helper()
	handler := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if _, given, _ := request.BasicAuth(); password != "" && given != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusUnauthorized)
			_, _ = fmt.Fprintf(w, `{"errors":[{"code":"UNAUTHORIZED","message":"wrong password %s"}]}`, given)
			return
		}
		handler.ServeHTTP(w, request)
	}))
	server.Start()
	t.Cleanup(server.Close)
	return &testRegistry{server, server.Listener.Addr().String(), password}
}

// push adds a random image, and returns its references and its id.
func (s *testRegistry) push(t *testing.T, triggers ...string) (byTag, byDigest, id string) {
	t.Helper()
	pushed := must(random.Image(1024, 1))(t)
	config := must(pushed.ConfigFile())(t).DeepCopy()
	config.OS, config.Architecture, config.Config.OnBuild = "linux", runtime.GOARCH, triggers
	for _, trigger := range triggers {
		step := config.History[0]
		step.CreatedBy, step.EmptyLayer = "ONBUILD "+trigger, true
		config.History = append(config.History, step)
	}
	pushed = must(mutate.ConfigFile(pushed, config))(t)
	repository := s.host + "/" + strings.ToLower(rand.Text())
	check(t, remote.Write(must(name.ParseReference(repository+":v1"))(t), pushed,
		remote.WithAuth(&authn.Basic{Username: "user", Password: s.password})))
	return repository + ":v1", repository + "@" + must(pushed.Digest())(t).String(), must(pushed.ConfigName())(t).String()
}
