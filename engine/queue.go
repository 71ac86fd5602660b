package engine

import (
	"cmp"
	"fmt"

	"github.com/paddock-run/paddock/engine/event"
)

const defaultMaxRuns = 64

// awaitPlace takes one of the engine's places, for the caller to release. Those who wait are served in order.
func (r *run) awaitPlace() error {
	if r.engine.places.TryAcquire(1) {
		return nil
	}
	detail := fmt.Sprintf("waiting for one of %d runs to end", cmp.Or(r.engine.config.MaxRuns, defaultMaxRuns))
	r.emit(event.FromPaddock, &event.Progress{Phase: "queue", Detail: detail})
	return r.trace.Phase("queue", func() error { return r.engine.places.Acquire(r.ctx, 1) })
}
