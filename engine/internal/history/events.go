package history

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/state/runstore"
)

// Flusher is a writer that is told when nothing more is coming for now.
type Flusher interface {
	io.Writer
	Flush() error
}

// Events writes a run's events from seq on, as JSON lines, and returns after the result.
func (h *History) Events(ctx context.Context, name string, from uint64, w Flusher) error {
	stored, err := h.Find(name)
	if err != nil {
		return err
	}
	reader, err := stored.Read(from)
	if err != nil {
		return err
	}
	defer reader.Close()
	for {
		if ended, err := copyEvents(w, reader); ended || err != nil {
			return err
		}
		if err := reader.Wait(ctx); err != nil {
			return err
		}
		if err := h.recoverRun(stored); err != nil {
			return err
		}
	}
}

// EventsSoFar yields the events that a run has now, from seq on, and waits for no more.
func (h *History) EventsSoFar(name string, from uint64) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		stored, err := h.Find(name)
		var reader *runstore.Reader
		if err == nil {
			reader, err = stored.Read(from)
		}
		if err != nil {
			yield(event.Event{}, err)
			return
		}
		defer reader.Close()
		for {
			var next event.Event
			line, err := reader.Next()
			if line == nil && (err == nil || errors.Is(err, io.EOF)) {
				return
			} else if err == nil {
				err = json.Unmarshal(line, &next)
			}
			if !yield(next, err) || err != nil {
				return
			}
		}
	}
}

func copyEvents(w Flusher, reader *runstore.Reader) (ended bool, err error) {
	for {
		line, err := reader.Next()
		if err != nil && !errors.Is(err, io.EOF) {
			return false, errors.Join(err, w.Flush())
		}
		if line == nil {
			return err != nil, w.Flush()
		}
		if _, err := w.Write(line); err != nil {
			return false, err
		}
	}
}
