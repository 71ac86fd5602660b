// Package reach asks an address which engine answers there, and explains why none does.
package reach

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/images/store"
	"github.com/paddock-run/paddock/internal/errs/errclass"
)

// Pong is an engine's answer to a ping.
type Pong struct {
	Podman     bool
	APIVersion string // of the Docker API, which Podman serves too
}

// Ping makes one request on a connection of its own.
func Ping(ctx context.Context, dial func(context.Context) (net.Conn, error)) (Pong, error) {
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) { return dial(ctx) }}
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://engine/_ping", nil) // the address is sound
	resp, err := transport.RoundTrip(request)
	if err != nil {
		return Pong{}, cmp.Or(ctx.Err(), err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return Pong{}, fmt.Errorf("a ping was answered with status %d", resp.StatusCode)
	}
	return Pong{Podman: resp.Header.Get("Libpod-Api-Version") != "", APIVersion: resp.Header.Get("Api-Version")}, nil
}

// PingSocket pings a unix socket.
func PingSocket(ctx context.Context, path string) (Pong, error) {
	return Ping(ctx, func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", path)
	})
}

// Socket returns the path in a unix:// address, and "" for any other.
func Socket(host string) string {
	if path, ok := strings.CutPrefix(host, "unix://"); ok {
		return path
	}
	return ""
}

// Why puts a failure to connect in a few words.
func Why(err error) string {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "no such file"
	case errors.Is(err, fs.ErrPermission):
		return "permission denied"
	case errors.Is(err, syscall.ECONNREFUSED):
		return "nothing is listening"
	case errors.Is(err, context.DeadlineExceeded):
		return "no answer"
	}
	return err.Error()
}

// Fix says what to do about a failure to connect.
func Fix(runtime string, err error) string {
	denied := errors.Is(err, fs.ErrPermission)
	switch {
	case runtime == "docker" && denied:
		return "join the socket's group (`sudo usermod -aG docker $USER`, then log in again), or use rootless Podman"
	case runtime == "docker":
		return "start Docker (`sudo systemctl start docker`), or point DOCKER_HOST at an engine that is running"
	case denied:
		return "use your own rootless Podman (unset CONTAINER_HOST), or run as the socket's owner"
	}
	return "start Podman's service (`systemctl --user start podman.socket`), or point CONTAINER_HOST at one that is running"
}

// Unavailable is the error for an engine that could not be connected to.
func Unavailable(runtime, host string, err error) error {
	fix := Fix(runtime, err)
	switch {
	case strings.HasPrefix(host, "ssh://"):
		fix = "check that ssh logs in there with no prompt, and that `" + runtime + " info` works for that user"
	case strings.HasPrefix(host, "tcp://"):
		fix = "check the address, that the engine listens there, and the TLS certificates"
	}
	return fmt.Errorf("%w: %s at %s: %s; %s", container.ErrUnavailable, runtime, host, Why(err), fix)
}

// Classify marks a broken connection as [container.ErrUnavailable], and the engine's word of a full disk as
// [syscall.ENOSPC]. Other errors, cancellation among them, come back as they are.
func Classify(err error) error {
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, container.ErrUnavailable) {
		return err
	}
	var opErr *net.OpError
	var urlErr *url.Error
	if errors.As(err, &opErr) || errors.As(err, &urlErr) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%w: %w", container.ErrUnavailable, err)
	}
	return errclass.DiskFull(err)
}

// ClassifyTransfer is [Classify] for a pull, a build or a push. These fail in the same ways for a bad image as for
// an engine that has died, so the engine is pinged to tell which it was.
func ClassifyTransfer(ctx context.Context, err error, ping func(context.Context) error) error {
	switch {
	case err == nil || ctx.Err() != nil:
		return err
	case errors.Is(ping(ctx), container.ErrUnavailable):
		return errclass.Mark(container.ErrUnavailable, err)
	case errors.Is(err, container.ErrUnavailable): // it hung up on this request alone
		err = errors.New(err.Error())
	}
	return errclass.DiskFull(err)
}

// RegistryAuth is a login as both engines take it, in the header X-Registry-Auth.
func RegistryAuth(login store.Login) string {
	data, _ := json.Marshal(map[string]string{ // strings always marshal
		"serveraddress": login.Registry, "username": login.Username, "password": login.Password, "identitytoken": login.IdentityToken,
	})
	return base64.URLEncoding.EncodeToString(data)
}
