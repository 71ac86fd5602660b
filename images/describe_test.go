package images

import (
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/paddock-run/paddock/internal/testrig/assert"
)

func TestAnImageIsDescribedByItsRegistry(t *testing.T) {
	const password = "registry-password"
	contents := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); given != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			http.Error(w, "unauthorized: "+given, http.StatusUnauthorized)
			return
		}
		contents.ServeHTTP(w, r)
	}))
	defer server.Close()
	host := server.Listener.Addr().String()
	var index v1.ImageIndex = empty.Index
	for arch, cmd := range map[string]string{"amd64": "for amd64", "arm64": "for arm64", "s390x": strings.Repeat("x", maxConfigBytes)} {
		image, err := mutate.Config(empty.Image, v1.Config{Entrypoint: []string{"entry"}, Cmd: []string{cmd}, WorkingDir: "/data", Env: []string{"A=b"}})
		assert.NoError(t, err)
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}}})
	}
	tag, tagErr := name.NewTag(host + "/db:1")
	digest, err := index.Digest()
	assert.NoError(t, tagErr, err, remote.WriteIndex(tag, index, remote.WithAuth(&authn.Basic{Username: "me", Password: password})))
	loginWith := func(password string) []string {
		file := filepath.Join(t.TempDir(), "auth.json")
		assert.NoError(t, os.WriteFile(file, fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, host, base64.StdEncoding.EncodeToString([]byte("me:"+password))), 0o600))
		return []string{file}
	}

	image, err := Describe(t.Context(), tag.String(), "arm64", loginWith(password))
	assert.NoError(t, err)
	assert.Equal(t, image.ID, host+"/db@"+digest.String())
	assert.Equal(t, fmt.Sprint(image.Entrypoint, image.Cmd, image.Env, image.WorkingDir), "[entry] [for arm64] [A=b]/data")

	_, err = Describe(t.Context(), tag.String(), "s390x", loginWith(password))
	assert.Contains(t, fmt.Sprint(err), "the limit is 4 MiB")
	_, err = Describe(t.Context(), tag.String(), "arm64", loginWith("wrong-password"))
	assert.Contains(t, fmt.Sprint(err), "access was denied", "docker login "+host)
	assert.Lacks(t, fmt.Sprint(err), "wrong-password")
}

// unsent stands for the network, and connects to nothing.
type unsent struct{ asked *[]string }

func (u unsent) RoundTrip(r *http.Request) (*http.Response, error) {
	*u.asked = append(*u.asked, r.URL.String())
	return nil, io.EOF
}

func TestALoginForARegistryIsNotSentInTheClear(t *testing.T) {
	var asked []string
	for _, address := range []string{"http://registry.test/", "http://192.0.2.1/", "https://registry.test/", "http://127.0.0.1:1/"} {
		_, _ = encrypted{unsent{&asked}}.RoundTrip(httptest.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)) //nolint:bodyclose // there is none
	}
	assert.Equal(t, strings.Join(asked, " "), "https://registry.test/ http://127.0.0.1:1/")
}
