// Package discover finds a container engine the way its own command line does.
// It imports no engine SDK, so that a plugin's host can afford it. Start with [Find].
//
// Deprecated: This package is not part of paddock's API. Use package plugin.
package discover

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/container/internal/reach"
)

// pingTime allows for an engine that systemd starts on the first connection.
const pingTime = 20 * time.Second

// Find returns the engine that an environment points at. name is "docker", "podman",
// or "" for whichever is there. An engine named by a variable is never traded for
// another. A unix socket counts only if an engine answers on it, and when that is
// Podman the endpoint says so, whatever was asked for. A cluster is found only by [Cluster].
//
// With no engine, the error wraps [container.ErrUnavailable]. It is a [*NotFound] unless a configuration file is at fault.
func Find(name string, getenv func(string) string) (container.Endpoint, error) {
	return finder{getenv: getenv, root: "/", uid: os.Geteuid(), linux: runtime.GOOS == "linux"}.find(name)
}

// NotFound is an error that lists what was tried.
type NotFound struct {
	// Nearest is the engine that a variable named, or else the first that is there and did not answer. It may be zero.
	Nearest container.Endpoint
	Named   bool
	Why     error // of Nearest
	error
}

func (e *NotFound) Unwrap() error { return e.error }

type finder struct {
	getenv func(string) string
	root   string // of the machine's usual sockets and configuration
	uid    int
	linux  bool
}

// A source lists places to try, in order.
type source func() ([]container.Endpoint, error)

func (f finder) find(name string) (container.Endpoint, error) {
	var named, usual []source
	install := "install Podman or Docker, or set DOCKER_HOST or CONTAINER_HOST"
	switch name {
	case "":
		named, usual = []source{f.namedDocker, f.namedPodman}, []source{f.usualDocker, f.usualPodman}
	case "docker":
		named, usual = []source{f.namedDocker}, []source{f.usualDocker}
		install = "install and start Docker, or set DOCKER_HOST"
	case "podman":
		named, usual = []source{f.namedPodman}, []source{f.usualPodman}
		install = "install Podman, or set CONTAINER_HOST"
	default:
		return container.Endpoint{}, fmt.Errorf("unknown runtime %q: use docker or podman", name)
	}

	var tried []string
	var failure NotFound
	for i, list := range append(named, usual...) {
		candidates, err := list()
		if err != nil {
			return container.Endpoint{}, fmt.Errorf("%w: %w", container.ErrUnavailable, err)
		}
		for _, candidate := range candidates {
			found, err := f.try(candidate)
			switch {
			case err == nil:
				return found, nil
			case i < len(named):
				return container.Endpoint{}, &NotFound{candidate, true, err, reach.Unavailable(candidate.Runtime, candidate.Host, err)}
			case failure.Why == nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, errNotOnPath):
				failure.Nearest, failure.Why = candidate, err
			}
			tried = append(tried, fmt.Sprintf("%s%s (%s)", candidate.Host, candidate.Binary, reach.Why(err)))
		}
	}
	fix := install
	if failure.Why != nil {
		fix = reach.Fix(failure.Nearest.Runtime, failure.Why)
	}
	failure.error = fmt.Errorf("%w: tried %s; %s", container.ErrUnavailable, strings.Join(tried, ", "), fix)
	return container.Endpoint{}, &failure
}

func (f finder) try(endpoint container.Endpoint) (container.Endpoint, error) {
	if endpoint.Binary != "" {
		var err error
		endpoint.Binary, err = f.lookPath(endpoint.Binary)
		return endpoint, err
	}
	if strings.HasPrefix(endpoint.Host, "tcp://") || strings.HasPrefix(endpoint.Host, "ssh://") {
		return endpoint, nil
	}
	socket, ok := strings.CutPrefix(endpoint.Host, "unix:")
	if !ok {
		return endpoint, errors.New("an address starts with unix://, tcp:// or ssh://")
	}
	socket = absolute(strings.TrimPrefix(socket, "//"))
	ctx, cancel := context.WithTimeout(context.Background(), pingTime)
	defer cancel()
	pong, err := reach.PingSocket(ctx, socket)
	switch {
	case err != nil:
		return endpoint, err
	case pong.Podman:
		endpoint.Runtime = "podman"
	case endpoint.Runtime == "podman":
		return endpoint, errors.New("what answers is not Podman")
	}
	return container.Endpoint{Runtime: endpoint.Runtime, Host: "unix://" + socket}, nil
}

var errNotOnPath = errors.New("not on PATH")

// lookPath is exec.LookPath on the given environment.
func (f finder) lookPath(program string) (string, error) {
	for _, dir := range filepath.SplitList(f.getenv("PATH")) {
		path := filepath.Join(dir, program)
		// A relative entry could find a program in the untrusted repository.
		if info, err := os.Stat(path); err == nil && filepath.IsAbs(dir) && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return path, nil
		}
	}
	return "", errNotOnPath
}

// under joins a path to the directory in a variable, and is "" if that is not set.
func (f finder) under(variable, path string) string {
	if f.getenv(variable) == "" {
		return ""
	}
	return absolute(filepath.Join(f.getenv(variable), path))
}

func (f finder) userRuntimeDir() string {
	if dir := f.under("XDG_RUNTIME_DIR", ""); dir != "" {
		return dir
	}
	return filepath.Join(f.root, "run/user", fmt.Sprint(f.uid))
}

func sockets(runtime string, paths ...string) (endpoints []container.Endpoint) {
	for _, path := range paths {
		if path != "" {
			endpoints = append(endpoints, container.Endpoint{Runtime: runtime, Host: "unix://" + path})
		}
	}
	return endpoints
}

// absolute makes a path mean the same to the plugin, whose directory may differ.
func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil && path != "" {
		return abs
	}
	return path
}

// load decodes a configuration file. One that is absent or empty changes nothing.
func load(path string, decode func([]byte, any) error, into any) error {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if text := strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff")); err == nil && text != "" {
		err = decode([]byte(text), into)
	}
	if err != nil {
		return fmt.Errorf("read %s: %w; mend or remove that file", path, err)
	}
	return nil
}
