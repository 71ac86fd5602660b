// Package service runs a plan's services: servers such as a database, each in a sandbox of its own that has no task.
// The harness's sandbox reaches them only through the plugin. Start with [Start].
package service

import (
	"context"
	"net"
	"sync"

	"github.com/paddock-run/paddock/engine/internal/backend"
	"github.com/paddock-run/paddock/engine/internal/layout"
	"github.com/paddock-run/paddock/engine/internal/plan"
	"github.com/paddock-run/paddock/engine/internal/recorder"
	"github.com/paddock-run/paddock/engine/internal/stop"
	"github.com/paddock-run/paddock/engine/internal/verdict"
)

// Group is the services of one run.
type Group struct {
	services []*service
	started  chan error // one from each service: nil once it is ready, or why it never will be
	running  sync.WaitGroup
}

// Start begins to start all the services at once, and does not wait. The caller closes the group.
func Start(plans []plan.Service, backends *backend.Pool, events *recorder.Recorder) *Group {
	g := &Group{started: make(chan error, len(plans))}
	for i := range plans {
		// A switch of its own, since a harness may need the service during its grace period.
		s := &service{plan: &plans[i], events: events, stop: stop.NewSwitch(events.Warn), started: g.started}
		g.services = append(g.services, s)
		g.running.Go(events.Stop.Guard(func() { s.run(backends) }))
	}
	return g
}

// Offer hands offer each service's address in the harness's sandbox, and what answers there once the service is ready.
func (g *Group) Offer(offer func(address string, serve func(context.Context, net.Conn))) {
	for _, s := range g.services {
		offer(layout.Loopback(s.plan.Port), s.serve)
	}
}

// Await returns when every service is ready, or one has failed.
func (g *Group) Await(ctx context.Context) error {
	for range g.services {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case err := <-g.started:
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// Close kills the services, whose data nobody keeps, and returns when their containers are gone.
func (g *Group) Close() {
	for _, s := range g.services {
		s.stop.Kill(verdict.Cancelled)
	}
	g.running.Wait()
}
