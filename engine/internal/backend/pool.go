// Package backend reaches what sandboxes run on: the container engines, a cluster and the host itself.
// It also gets a run's image there, and removes the containers that dead plugins left.
package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/container/docker"
	"github.com/paddock-run/paddock/container/kubernetes"
	"github.com/paddock-run/paddock/container/podman"
	"github.com/paddock-run/paddock/engine/internal/layout"
	"github.com/paddock-run/paddock/engine/internal/plan"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/images/store"
	"github.com/paddock-run/paddock/internal/errs/errclass"
	"github.com/paddock-run/paddock/internal/state/runstore"
)

// factsDir, in the state directory, holds what engines said of themselves.
const factsDir = "engines"

// Pool shares one connection to each engine between runs.
type Pool struct {
	// Dial connects to an engine. Tests put a fake one here.
	Dial    func(context.Context, container.Endpoint) (container.Runtime, error)
	Store   *runstore.Store
	Helpers layout.Helpers
	// HostInit is the command that plays init's part under the host runtime.
	HostInit []string

	arriving sync.Map // by endpoint, a channel that closes when its first caller has an answer

	mu          sync.Mutex
	connections []*Connection
}

// NewPool returns a pool of the real engines. The caller ends with [Pool.Close].
func NewPool(state *runstore.Store, helpers layout.Helpers, hostInit []string) *Pool {
	return &Pool{Store: state, Helpers: helpers, HostInit: hostInit, Dial: func(ctx context.Context, endpoint container.Endpoint) (container.Runtime, error) {
		return dial(ctx, endpoint, state.Path(factsDir))
	}}
}

// Connection is one engine.
type Connection struct {
	container.Runtime
	Images   store.Store // nil on a cluster
	Endpoint container.Endpoint

	users  int
	broken bool
}

// Connect returns an engine that the caller hands back with Release.
func (p *Pool) Connect(ctx context.Context, caller request.Caller) (*Connection, error) {
	endpoint := caller.Engine
	if endpoint == (container.Endpoint{}) {
		return nil, errclass.Mark(container.ErrUnavailable, errors.New(cmp.Or(caller.EngineError, "the request names no engine: fill in caller.engine")))
	}
	// Runs that start together wait for the first one's connection. If that fails, each tries for itself.
	mine := make(chan struct{})
	if first, isLater := p.arriving.LoadOrStore(endpoint, mine); isLater {
		select {
		case <-first.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	} else {
		defer close(mine)
		defer p.arriving.Delete(endpoint)
	}
	if c := p.share(endpoint, nil); c != nil {
		return c, nil
	}
	fresh, err := p.Dial(ctx, endpoint)
	if err != nil {
		return nil, err
	}
	c := p.share(endpoint, fresh)
	if c.Runtime != fresh {
		_ = fresh.Close() // another run connected meanwhile
	}
	return c, nil
}

func (p *Pool) share(endpoint container.Endpoint, fresh container.Runtime) *Connection {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.connections {
		if c.Endpoint == endpoint && !c.broken {
			c.users++
			return c
		}
	}
	if fresh == nil {
		return nil
	}
	c := &Connection{Runtime: fresh, Endpoint: endpoint, users: 1}
	c.Images, _ = fresh.(store.Store)
	p.connections = append(p.connections, c)
	return c
}

// Release ends one use. After a broken one, the next run connects anew.
func (p *Pool) Release(c *Connection, broken bool) {
	p.mu.Lock()
	c.users--
	c.broken = c.broken || broken
	last := c.broken && c.users == 0
	if last {
		p.connections = slices.DeleteFunc(p.connections, func(other *Connection) bool { return other == c })
	}
	p.mu.Unlock()
	if last {
		_ = c.Close()
	}
}

// Close closes each connection, at the latest when its last user releases it.
func (p *Pool) Close() {
	p.mu.Lock()
	all := slices.Clone(p.connections)
	for _, c := range all {
		c.users++
	}
	p.mu.Unlock()
	for _, c := range all {
		p.Release(c, true)
	}
}

// Doubt is [Pool.Release] for a run that the engine, or what was known of it, may have failed. The next run connects and asks anew.
func (p *Pool) Doubt(c *Connection) {
	if remembering, ok := c.Runtime.(*podman.Runtime); ok {
		remembering.Forget()
	}
	p.Release(c, true)
}

// Forget makes the next run ask its engine afresh.
func (p *Pool) Forget() error { return os.RemoveAll(p.Store.Path(factsDir)) }

func dial(ctx context.Context, endpoint container.Endpoint, dir string) (container.Runtime, error) {
	switch endpoint.Runtime {
	case "docker":
		if runtime, err := docker.Connect(ctx, endpoint); !errors.Is(err, docker.ErrPodman) {
			return runtime, err
		}
		fallthrough
	case "podman":
		return podman.ConnectRemembering(ctx, endpoint, dir)
	case plan.Kubernetes:
		return kubernetes.Connect(ctx, endpoint)
	}
	return nil, errclass.Mark(container.ErrUnavailable, fmt.Errorf("caller.engine.runtime is %q: use docker, podman or kubernetes", endpoint.Runtime))
}

// Reach connects to a container engine and describes it.
func Reach(ctx context.Context, endpoint container.Endpoint) (container.Info, error) {
	engine, err := dial(ctx, endpoint, "")
	if err != nil {
		return container.Info{}, err
	}
	return engine.Info(), engine.Close()
}

// ReviewCluster says what a cluster lets the caller do, without making a pod.
func ReviewCluster(ctx context.Context, endpoint container.Endpoint) (checks []request.Check, err error) {
	cluster, err := kubernetes.Connect(ctx, endpoint)
	if err != nil {
		return nil, err
	}
	for _, finding := range cluster.Review(ctx) {
		checks = append(checks, request.Check{Name: finding.Name, OK: finding.OK, Detail: finding.Detail})
	}
	return checks, cluster.Close()
}
