// Package testrig gives tests what they need from the machine: a container
// engine, paddock's programs, a small image, directories and git repositories.
//
// scripts/go-test supplies the engine. Under a plain go test there is none, and
// a test that calls [Engine] is skipped. See docs/testing.md.
package testrig

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
)

// EngineInfo describes the one engine that this test process runs against.
type EngineInfo struct {
	Runtime string // "docker", "podman" or "kubernetes"
	// Host is a unix:// address, as in DOCKER_HOST or CONTAINER_HOST. For a cluster it is the Docker that builds its images.
	Host       string
	Rootless   bool
	Copied     bool   // it cannot share the test's files, so a run's are copied
	Kubeconfig string // a cluster's, for its administrator
}

// Engine returns the engine under test. With none, it skips the test, or fails
// it when PADDOCK_TEST_REQUIRE is 1.
func Engine(t testing.TB) EngineInfo {
	t.Helper()
	e := EngineInfo{Runtime: os.Getenv("PADDOCK_TEST_RUNTIME"), Copied: os.Getenv("PADDOCK_TEST_COPIED") == "1"}
	switch e.Runtime {
	case "docker":
		e.Host = os.Getenv("DOCKER_HOST")
	case "podman":
		e.Host = os.Getenv("CONTAINER_HOST")
	case "kubernetes":
		e.Host, e.Kubeconfig = os.Getenv("DOCKER_HOST"), os.Getenv("KUBECONFIG")
		return e
	case "":
		const why = "needs a container engine: run it with scripts/go-test or make test"
		if os.Getenv("PADDOCK_TEST_REQUIRE") == "1" {
			t.Fatal(why)
		}
		t.Skip(why)
	default:
		t.Fatalf("PADDOCK_TEST_RUNTIME is %q, want docker, podman or kubernetes", e.Runtime)
	}

	// Podman 4.3 leaves "rootless" out of its Docker-compatible answer.
	path := map[string]string{"docker": "/info", "podman": "/v4.0.0/libpod/info"}[e.Runtime]
	body, err := e.call(t.Context(), http.MethodGet, path, nil)
	if err != nil {
		t.Fatalf("%s at %q: %v", e.Runtime, e.Host, err)
	}
	var info struct {
		SecurityOptions []string
		Host            struct{ Security struct{ Rootless bool } }
	}
	if err := json.Unmarshal(body, &info); err != nil {
		t.Fatalf("reading %s's description of itself: %v", e.Runtime, err)
	}
	e.Rootless = info.Host.Security.Rootless || slices.Contains(info.SecurityOptions, "name=rootless")
	return e
}

// call makes one request to the engine. Both serve Docker's API.
func (e EngineInfo) call(ctx context.Context, method, path string, tarball io.Reader) ([]byte, error) {
	socket, ok := strings.CutPrefix(e.Host, "unix://")
	if !ok {
		return nil, fmt.Errorf("tests need a local engine with a unix:// address, not %q", e.Host)
	}
	client := http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		},
	}}
	req, err := http.NewRequestWithContext(ctx, method, "http://engine"+path, tarball)
	if err != nil {
		return nil, err
	}
	if tarball != nil {
		req.Header.Set("Content-Type", "application/x-tar")
	}
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s %s: %s: %s", method, path, resp.Status, body)
	}
	return body, err
}
