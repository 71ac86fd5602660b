package engine

import (
	"cmp"
	"context"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/paddock-run/paddock/engine/event"
)

const (
	defaultAskTimeout = 2 * time.Minute
	// maxAsked keeps a harness from burying a person in questions.
	maxAsked = 100

	egressIDPrefix = "egress-"
)

// asked remembers, for one run, what the caller said of each host and port.
type asked struct {
	mu        sync.Mutex
	decisions map[string]func() bool
	warned    bool
}

// askAboutHost asks once, however many connections wait on the answer.
func (r *run) askAboutHost(ctx context.Context, host string, port int) bool {
	destination := net.JoinHostPort(host, strconv.Itoa(port))
	a := &r.asked
	a.mu.Lock()
	decide, known := a.decisions[destination]
	switch {
	case known:
	case len(a.decisions) < maxAsked:
		decide = sync.OnceValue(func() bool { return r.askToConnect(ctx, destination) })
		a.decisions[destination] = decide
	case !a.warned:
		a.warned = true
		r.warn("the harness has asked about %d hosts, and any others are refused without asking", maxAsked)
	}
	a.mu.Unlock()
	return decide != nil && decide()
}

func (r *run) askToConnect(ctx context.Context, destination string) bool {
	// No question of the harness keeps an id with this prefix, so an answer to one never lands here.
	id := egressIDPrefix + uuid.NewString()
	wait := cmp.Or(time.Duration(r.AskTimeout), defaultAskTimeout)
	reply := r.pose(id, event.FromPaddock, &event.ApprovalRequested{ID: id, Capability: "egress:" + destination, WaitSeconds: wait.Seconds()})
	answer := r.await(ctx, id, reply, wait)
	r.emit(event.FromPaddock, &event.ApprovalResponse{ID: id, Granted: answer.Granted, Responder: answer.Responder})
	return answer.Granted
}
