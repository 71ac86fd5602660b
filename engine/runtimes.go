package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/container/docker"
	"github.com/paddock-run/paddock/container/kubernetes"
	"github.com/paddock-run/paddock/container/podman"
	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/images/store"
	"github.com/paddock-run/paddock/internal/errs/errclass"
)

// factsDir, in the state directory, holds what engines said of themselves.
const factsDir = "engines"

// runtimes shares one connection to each engine between runs.
type runtimes struct {
	factsDir string
	arriving sync.Map // by endpoint, a channel that closes when its first caller has an answer

	mu          sync.Mutex
	connections []*connection
}

type connection struct {
	container.Runtime
	images   store.Store // nil on a cluster
	endpoint container.Endpoint
	users    int
	broken   bool
}

// connect returns an engine that the caller hands back with release.
func (rs *runtimes) connect(ctx context.Context, req request.Request) (*connection, error) {
	endpoint := req.Caller.Engine
	if endpoint == (container.Endpoint{}) {
		return nil, errclass.Mark(container.ErrUnavailable, errors.New(cmp.Or(req.Caller.EngineError, "the request names no engine: fill in caller.engine")))
	}
	// Runs that start together wait for the first one's connection. If that fails, each tries for itself.
	mine := make(chan struct{})
	if first, isLater := rs.arriving.LoadOrStore(endpoint, mine); isLater {
		select {
		case <-first.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	} else {
		defer close(mine)
		defer rs.arriving.Delete(endpoint)
	}
	if c := rs.share(endpoint, nil); c != nil {
		return c, nil
	}
	fresh, err := dial(ctx, endpoint, rs.factsDir)
	if err != nil {
		return nil, err
	}
	c := rs.share(endpoint, fresh)
	if c.Runtime != fresh {
		_ = fresh.Close() // another run connected meanwhile
	}
	return c, nil
}

func (rs *runtimes) share(endpoint container.Endpoint, fresh container.Runtime) *connection {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for _, c := range rs.connections {
		if c.endpoint == endpoint && !c.broken {
			c.users++
			return c
		}
	}
	if fresh == nil {
		return nil
	}
	c := &connection{Runtime: fresh, endpoint: endpoint, users: 1}
	c.images, _ = fresh.(store.Store)
	rs.connections = append(rs.connections, c)
	return c
}

// release ends one use. After a broken one, the next run connects anew.
func (rs *runtimes) release(c *connection, broken bool) {
	rs.mu.Lock()
	c.users--
	c.broken = c.broken || broken
	last := c.broken && c.users == 0
	if last {
		rs.connections = slices.DeleteFunc(rs.connections, func(other *connection) bool { return other == c })
	}
	rs.mu.Unlock()
	if last {
		_ = c.Close()
	}
}

func (rs *runtimes) close() {
	rs.mu.Lock()
	all := slices.Clone(rs.connections)
	for _, c := range all {
		c.users++
	}
	rs.mu.Unlock()
	for _, c := range all {
		rs.release(c, true)
	}
}

func dial(ctx context.Context, endpoint container.Endpoint, dir string) (container.Runtime, error) {
	switch endpoint.Runtime {
	case "docker":
		if runtime, err := docker.Connect(ctx, endpoint); !errors.Is(err, docker.ErrPodman) {
			return runtime, err
		}
		fallthrough
	case "podman":
		return podman.ConnectRemembering(ctx, endpoint, dir)
	case runtimeKubernetes:
		return kubernetes.Connect(ctx, endpoint)
	}
	return nil, errclass.Mark(container.ErrUnavailable, fmt.Errorf("caller.engine.runtime is %q: use docker, podman or kubernetes", endpoint.Runtime))
}

// releaseEngine has the next run connect and ask anew if the engine, or what was known of it, may be at fault.
func (r *run) releaseEngine(why event.Reason) {
	lacksLimit := r.held != nil && slices.ContainsFunc([]*event.Limit{r.held.CPUs, r.held.Memory, r.held.Pids},
		func(limit *event.Limit) bool { return limit != nil && !limit.Enforced })
	// On cgroup v1 only a reboot brings a limit that is missing, and a pod always lacks one.
	doubtful := lacksLimit && !r.onCluster() && r.backend.Info().CgroupVersion != 1 ||
		slices.Contains([]event.Reason{event.ReasonEngine, event.ReasonEngineLost, event.ReasonSandbox}, why)
	if remembering, ok := r.backend.Runtime.(*podman.Runtime); ok && doubtful {
		remembering.Forget()
	}
	r.engine.runtimes.release(r.backend, doubtful)
}
