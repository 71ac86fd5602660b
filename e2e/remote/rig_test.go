// Package remote_test runs the real paddock on engines that do not share its files.
package remote_test

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func read(name string) string {
	data, _ := os.ReadFile(name)
	return string(data)
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never came true that %s", what)
		}
	}
}

// user is a world, and a way to its engine that paddock has no part in.
type user struct {
	*world.World
	t      *testing.T
	socket string
}

func newUser(t *testing.T) *user {
	t.Parallel()
	if engine := testrig.Engine(t); engine.Runtime == "kubernetes" {
		t.Skip("e2e/cluster covers a cluster")
	}
	w := world.New(t)
	return &user{w, t, strings.TrimPrefix(w.Engine.Host, "unix://")}
}

// remoteUser's engine cannot share the test's files. Nothing tells paddock so.
func remoteUser(t *testing.T) *user {
	if !testrig.Engine(t).Copied {
		t.Skip("this engine shares the test's files")
	}
	return newUser(t)
}

// api calls the Docker API that both engines serve, and returns the status.
func (u *user) api(method, path string, into any) int {
	u.t.Helper()
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", u.socket)
	}}}
	request, err := http.NewRequest(method, "http://engine"+path, nil)
	must(u.t, err)
	resp, err := client.Do(request)
	must(u.t, err)
	defer resp.Body.Close()
	_ = json.NewDecoder(resp.Body).Decode(into)
	return resp.StatusCode
}

// sayVolume is for a script. It gives the name of the volume that the workspace is in.
const sayVolume = `say volume-$(grep ' /workspace ' /proc/self/mountinfo | grep -o '[0-9a-f]\{64\}' | head -1); `

var saidVolume = regexp.MustCompile(`volume-([0-9a-f]{64})`)

// left lists what the engine still has of a run that has ended, and whose script had sayVolume.
func (u *user) left(run *world.Run) (paths []string) {
	u.t.Helper()
	volume := saidVolume.FindStringSubmatch(run.Stdout)
	if volume == nil {
		u.t.Fatalf("the workspace was not in a volume\n%s", run)
	}
	name := url.PathEscape("paddock-" + run.ID)
	for _, path := range []string{"/containers/" + name + "/json", "/containers/" + name + "-stage/json", "/volumes/" + volume[1]} {
		if u.api(http.MethodGet, path, new(any)) != http.StatusNotFound {
			paths = append(paths, path)
		}
	}
	return paths
}

func (u *user) wantNothingLeft(run *world.Run) {
	u.t.Helper()
	if left := u.left(run); left != nil {
		u.t.Errorf("left on the engine: %v", left)
	}
}

// serve handles each connection to a new port of loopback until the test ends, and returns the address.
func serve(t *testing.T, handle func(*net.TCPConn)) string {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	ctx := t.Context()
	var handlers sync.WaitGroup
	handlers.Go(func() {
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			handlers.Go(func() {
				defer conn.Close()
				defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
				handle(conn)
			})
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		handlers.Wait()
	})
	return listener.Addr().String()
}
