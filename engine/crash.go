package engine

import (
	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/errs/panics"
)

// guard is for the work of a goroutine. Its panic ends this run and no other.
func (r *run) guard(work func()) func() { return panics.Handle(work, r.crash) }

// crash also warns, since the run may have been stopped already for another reason.
func (r *run) crash(err error) {
	r.stop(failed(event.ReasonPanic, err))
	r.hurry()
	r.warn("%v", err)
}

// survive returns the result of phases, even if they panic. A run that met a panic is no success.
func (r *run) survive(phases func() *event.Result) (result *event.Result) {
	panics.Handle(func() { result = phases() }, func(err error) {
		why := failed(event.ReasonPanic, err)
		result = why.apply(&event.Result{ParentRunID: r.journal.Parent})
		r.crash(err)
		r.teardown()
		r.guard(func() { r.settleDisk(nil) })()
		result = why.apply(r.engine.salvage(r.recorder))
	})()
	if why := r.stopped(); why != nil && why.reason == event.ReasonPanic {
		why.apply(result)
	}
	return result
}

// disown is the last resort, when even the result could not be written. Whoever reads the run next recovers it.
func (r *run) disown(err error) {
	r.cancel(err)
	_ = r.journal.Close()
}
