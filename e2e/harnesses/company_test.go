package harnesses_test

import (
	"archive/tar"
	"compress/gzip"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

// fakeRegistry offers the package that the recipe names, and the native one that it depends on, whose program is a script.
func fakeRegistry(version string) http.HandlerFunc {
	const name = "@anthropic-ai/claude-code"
	native := name + "-linux-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
	return func(w http.ResponseWriter, r *http.Request) {
		wanted, isTarball := strings.CutSuffix(strings.TrimPrefix(r.URL.Path, "/npm/"), ".tgz")
		manifest := map[string]any{"name": wanted, "version": version, "dist": map[string]string{"tarball": "https://" + r.Host + "/npm/" + wanted + ".tgz"}}
		if wanted == name {
			manifest["dependencies"] = map[string]string{native: version}
		}
		if !isTarball {
			_ = json.NewEncoder(w).Encode(map[string]any{"name": wanted, "versions": map[string]any{version: manifest}})
			return
		}
		text, _ := json.Marshal(manifest)
		zipped := gzip.NewWriter(w)
		defer zipped.Close()
		archive := tar.NewWriter(zipped)
		defer archive.Close()
		for file, content := range map[string]string{"package.json": string(text), "claude": "#!/bin/sh\necho from the mirror\n"} {
			_ = archive.WriteHeader(&tar.Header{Name: "package/" + file, Mode: 0o755, Size: int64(len(content))})
			_, _ = io.WriteString(archive, content)
		}
	}
}

// tunnelTo starts a proxy that wants a login and leads every tunnel to site, at an address that a build's steps reach.
func tunnelTo(t *testing.T, w *world.World, site net.Addr, login string) (address string, tunnels *atomic.Int32) {
	host := "127.0.0.1" // the private Podman's steps share the test's network
	if w.Engine.Runtime == "docker" {
		bridge, err := net.InterfaceByName("docker0")
		assert.NoError(t, err)
		addresses, err := bridge.Addrs()
		assert.NoError(t, err)
		host = addresses[0].(*net.IPNet).IP.String()
	}
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", net.JoinHostPort(host, "0"))
	assert.NoError(t, err)
	tunnels = new(atomic.Int32)
	proxy := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte(login)) {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		far, err := new(net.Dialer).DialContext(r.Context(), "tcp", site.String())
		if err != nil {
			return
		}
		defer far.Close()
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		tunnels.Add(1)
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(near, far) }()
		_, _ = io.Copy(far, near)
	})}}
	proxy.Start()
	t.Cleanup(proxy.Close)
	return listener.Addr().String(), tunnels
}

func TestPackagesComeFromApt(t *testing.T) {
	w := needImages(t)
	t.Parallel()
	assert.Contains(t, w.Must("shell", "--base-image", "debian:bookworm-slim", "--package", "ripgrep", "echo", "--", "rg", "--version"), "ripgrep")
}

func TestClaudeCodeIsBuiltBehindACompanyProxy(t *testing.T) {
	w := needImages(t)
	version := regexp.MustCompile(`claude-code@([\d.]+)`).FindStringSubmatch(w.Must("adapters", "show", "claude-code"))[1]
	mirror := httptest.NewTLSServer(fakeRegistry(version)) // its certificate is for example.com, which only the proxy leads to
	defer mirror.Close()
	const login = "me:s3cret-pr0xy-word"
	proxy, tunnels := tunnelTo(t, w, mirror.Listener.Addr(), login)

	// The stand-in's npm is set to work offline.
	node := "localhost/paddock-test/node:" + strings.ToLower(rand.Text())
	w.Engine.RemoveImagesLater(t, "localhost/paddock-test/node")
	testrig.BuildImage(t, node, "FROM docker.io/library/node:22-bookworm-slim\nRUN echo fetch-retries=0 >/root/.npmrc", nil)

	settings := fmt.Sprintf("node_image: %s\nnpm_mirror: https://example.com/npm/\nbuild_proxy: http://%s\n", node, proxy)
	w.Env["HTTPS_PROXY"] = "http://" + login + "@" + proxy
	w.Write(w.Home, ".config/paddock/settings.yaml", settings)
	assert.Contains(t, w.Paddock("adapters", "build", "claude-code").Stderr, "SELF_SIGNED_CERT")

	w.Write(w.Home, ".config/paddock/ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: mirror.Certificate().Raw})))
	w.Write(w.Home, ".config/paddock/settings.yaml", settings+"ca_file: ca.pem\n")
	before := tunnels.Load()
	built := regexp.MustCompile(`sha256:\w{64}`).FindAllString(w.Must("adapters", "build", "claude-code"), -1)
	if len(built) == 0 || tunnels.Load() == before {
		t.Fatalf("built %q through %d tunnels", built, tunnels.Load()-before)
	}
	image := built[len(built)-1]
	t.Cleanup(func() { w.Engine.API(t, http.MethodDelete, "/images/"+image, nil) })
	assert.Contains(t, w.Must("shell", "claude-code", "--", "claude"), "from the mirror")
	var history json.RawMessage
	assert.Equal(t, w.Engine.API(t, http.MethodGet, "/images/"+image+"/history", &history), http.StatusOK)
	assert.Lacks(t, string(history), login)
}
