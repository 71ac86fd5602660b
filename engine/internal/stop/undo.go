package stop

import (
	"errors"
	"slices"

	"github.com/paddock-run/paddock/internal/errs/panics"
)

// Undo is a stack of cleanups, for one goroutine. The zero value is empty.
type Undo struct{ steps []func() error }

// Add puts a step before all those that were added earlier.
func (u *Undo) Add(step func() error) { u.steps = append(u.steps, step) }

// Run takes each step once, whatever became of the one before, and reports failures through s.
func (u *Undo) Run(s *Switch) {
	steps := u.steps
	u.steps = nil
	for _, step := range slices.Backward(steps) {
		if err := panics.Catch(step); errors.Is(err, panics.ErrPanic) {
			s.Crash(err)
		} else if err != nil {
			s.warn("cleaning up: %v", err)
		}
	}
}
