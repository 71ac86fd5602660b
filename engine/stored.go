package engine

import (
	"context"
	"io"
	"iter"
	"time"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/internal/history"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/apply"
	"github.com/paddock-run/paddock/internal/errs/errclass"
)

// Flusher is a writer that is told when nothing more is coming for now.
type Flusher history.Flusher

// Events writes a run's events from seq on, as JSON lines, and returns after the result.
func (e *Engine) Events(ctx context.Context, name string, from uint64, w Flusher) error {
	return e.history.Events(ctx, name, from, w)
}

// EventsSoFar yields the events that a run has now, from seq on, and waits for no more.
func (e *Engine) EventsSoFar(name string, from uint64) iter.Seq2[event.Event, error] {
	return e.history.EventsSoFar(name, from)
}

// Runs describes the named run or, with no name, all that have the labels, newest first.
func (e *Engine) Runs(name string, labels map[string]string) ([]request.RunInfo, error) {
	return e.history.Runs(name, labels)
}

// Artifact is [Engine.ArtifactContext] for a caller that never gives up.
func (e *Engine) Artifact(name, ref string, w io.Writer) error {
	return e.ArtifactContext(context.Background(), name, ref, w)
}

// ArtifactContext writes one of the files that a run's result lists. Of a damaged one it writes nothing.
func (e *Engine) ArtifactContext(ctx context.Context, name, ref string, w io.Writer) error {
	return e.history.Artifact(ctx, name, ref, w)
}

// Work returns what a run that has ended left to apply.
func (e *Engine) Work(name string) (apply.Work, error) { return e.history.Work(name) }

// Checkout is the directory in which a run that has ended did its work.
func (e *Engine) Checkout(name string) (string, error) { return e.history.Checkout(name) }

// Remove deletes a run that has ended, damaged or not, with its checkout.
func (e *Engine) Remove(name string) error { return e.history.Remove(name) }

// PruneOptions says what [Engine.Prune] removes.
type PruneOptions struct {
	Cutoff time.Time // what was used since then stays
	DryRun bool
	// FindEngine is called only if an image is old enough.
	FindEngine func() (container.Endpoint, error)
	Report     func(Pruned)
	// MaxCacheBytes, if it is set, makes newer entries of the caches go too, until the rest fit. It never removes a run or an image.
	MaxCacheBytes *int64
	// Cached, if it is set, is told how much the caches hold afterwards.
	Cached func(bytes int64)
}

// Pruned is one thing that was removed or, in a dry run, would be.
type Pruned history.Pruned

// Prune removes ended runs, the cached packs and trees that no other run needs, and the images built from this state directory.
func (e *Engine) Prune(ctx context.Context, opts PruneOptions) error {
	return e.history.Prune(ctx, history.PruneOptions{
		Cutoff: opts.Cutoff, DryRun: opts.DryRun, FindEngine: opts.FindEngine, Report: func(pruned history.Pruned) { opts.Report(Pruned(pruned)) },
		MaxCacheBytes: opts.MaxCacheBytes, Cached: opts.Cached,
	})
}

// Tidy is for the start of a plugin. It finishes the runs of dead ones, and removes the containers and files that they left.
func (e *Engine) Tidy() { e.history.Tidy() }

// Parent is what a resume takes from the run that it goes on with.
type Parent struct{ ID, Dir, Image, BaseImage string }

// Parent finds the run that a resume names.
func (e *Engine) Parent(name string) (Parent, error) {
	stored, err := e.history.Store.Find(name)
	if err != nil {
		return Parent{}, errclass.Mark(request.ErrNotFound, err)
	} else if stored.Damage != nil {
		return Parent{}, errclass.Mark(request.ErrInvalid, stored.Damage)
	}
	return Parent{stored.ID, stored.Dir, stored.Settings.Image, stored.Settings.BaseImage}, nil
}
