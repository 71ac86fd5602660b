package engine

import (
	"github.com/paddock-run/paddock/adapters"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/errs/errclass"
)

// The command line asks these things to fit its defaults to a request. The plugin's server calls none of them.

// Gate holds the user's approvals.
func (e *Engine) Gate() adapters.Gate { return e.gate }

// Parent is what a resume takes from the run that it goes on with.
type Parent struct{ ID, Dir, Image, BaseImage string }

// Parent finds the run that a resume names.
func (e *Engine) Parent(name string) (Parent, error) {
	stored, err := e.store.Find(name)
	if err != nil {
		return Parent{}, errclass.Mark(request.ErrNotFound, err)
	} else if stored.Damage != nil {
		return Parent{}, errclass.Mark(request.ErrInvalid, stored.Damage)
	}
	return Parent{stored.ID, stored.Dir, stored.Settings.Image, stored.Settings.BaseImage}, nil
}

// TakesBase says whether the adapter's image can be built on that one.
func (c *Candidate) TakesBase(image string) bool {
	if c.recipe == nil {
		return false
	}
	_, err := c.recipe.OnBase(image)
	return err == nil
}

// NoShell says that the adapter's own image is known to have no shell.
func (c *Candidate) NoShell() bool { return c.Bundled && c.recipe != nil && c.recipe.FromScratch() }
