package discover

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/internal/testrig"
)

func TestFind(t *testing.T) {
	// A file's content may instead be one of these sockets. In any text, @ is the test's root.
	const docker, podman, stale = "<docker>", "<podman>", "<stale>"
	const system, user = "var/run/docker.sock", "run/user/7/podman/podman.sock"
	meta := fmt.Sprintf(".docker/contexts/meta/%x/meta.json", sha256.Sum256([]byte("work")))
	type m = map[string]string
	for name, c := range map[string]struct {
		runtime     string
		env, files  m
		want, fails string
	}{
		"Docker first":     {files: m{system: docker, user: podman}, want: "docker unix://@/" + system},
		"Podman asked for": {runtime: "podman", files: m{system: docker, user: podman}, want: "podman unix://@/" + user},
		"stale socket":     {files: m{system: stale, "bin/podman": ""}, want: "podman @/bin/podman"},
		"Podman as Docker": {env: m{"DOCKER_HOST": "unix://@/s"}, files: m{"s": podman}, want: "podman unix://@/s"},
		"CONTAINER_HOST":   {env: m{"CONTAINER_HOST": "unix://@/s"}, files: m{"s": podman, system: docker}, want: "podman unix://@/s"},
		"current context": {files: m{
			".docker/config.json": "\ufeff{\"currentContext\": \"work\"}\r\n", meta: `{"Endpoints": {"docker": {"Host": "unix://@/s"}}}`,
			"s": docker, system: docker,
		}, want: "docker unix://@/s"},
		"saved connection": {env: m{"CONTAINER_CONNECTION": "c"}, files: m{
			".config/containers/podman-connections.json": `{"Connection": {"Connections": {"c": {"URI": "unix://@/s"}}}}`, "s": podman,
		}, want: "podman unix://@/s"},
		"containers.conf": {files: m{
			"etc/containers/containers.conf": "[engine]\nactive_service='c'\n[engine.service_destinations.c]\nuri='unix://@/s'", "s": podman,
		}, want: "podman unix://@/s"},
		"dead DOCKER_HOST": {env: m{"DOCKER_HOST": "unix://@/s"}, files: m{"s": stale, system: docker}, fails: "@/s: nothing is listening; start Docker"},
		"unknown context":  {env: m{"DOCKER_CONTEXT": "gone"}, fails: "docker context ls"},
		"no engine":        {fails: "podman (not on PATH); install"},
	} {
		t.Run(name, func(t *testing.T) {
			root := testrig.TempDir(t)
			expand := strings.NewReplacer("@", root).Replace
			for name, content := range c.files {
				path := filepath.Join(root, name)
				must(t, os.MkdirAll(filepath.Dir(path), 0o755))
				if content == docker || content == podman || content == stale {
					serve(t, path, content == podman, content == stale)
				} else {
					must(t, os.WriteFile(path, []byte(expand(content)), 0o755))
				}
			}
			getenv := func(name string) string { return expand(c.env[name] + m{"HOME": "@", "PATH": "@/bin"}[name]) }
			got, err := finder{getenv: getenv, root: root, uid: 7, linux: true}.find(c.runtime)
			if c.fails != "" {
				if !errors.Is(err, container.ErrUnavailable) || !strings.Contains(err.Error(), expand(c.fails)) {
					t.Errorf("got %v, want an error with %q", err, c.fails)
				}
			} else if err != nil || got.Runtime+" "+got.Host+got.Binary != expand(c.want) {
				t.Errorf("got %+v, %v; want %s", got, err, c.want)
			}
		})
	}
}

func serve(t *testing.T, path string, podman, stale bool) {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	must(t, err)
	if stale {
		listener.SetUnlinkOnClose(false)
		must(t, listener.Close())
		return
	}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if podman {
			w.Header().Set("Libpod-Api-Version", "5.0.0")
		}
	})}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
