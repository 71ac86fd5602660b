package catalog

import (
	"github.com/paddock-run/paddock/adapters"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/images"
	"github.com/paddock-run/paddock/internal/errs/errclass"
)

// Candidate is an adapter together with the files of its build, as read at one moment.
// What is reviewed is therefore what is built.
type Candidate struct {
	*adapters.Adapter
	recipe *images.Recipe // nil if it builds nothing
	gate   adapters.Gate
}

// RecipeOf is how the adapter's image is built, or nil. It is no method, since package engine exports the type.
func RecipeOf(c *Candidate) *images.Recipe { return c.recipe }

// Describe says what the adapter will run, mount and reach.
func (c *Candidate) Describe() string { return c.review().Text }

func (c *Candidate) review() adapters.Review {
	if c.recipe == nil {
		return c.Review(adapters.BuildInputs{})
	}
	return c.Review(adapters.BuildInputs{Dockerfile: c.recipe.Dockerfile(), Files: c.recipe.Files()})
}

// Check returns nil if the adapter may run.
func (c *Candidate) Check() error {
	if c.Bundled {
		return nil
	}
	return errclass.Mark(request.ErrNotApproved, c.gate.Check(c.Adapter, c.review()))
}

// Changes is a diff against what was last approved, if anything was.
func (c *Candidate) Changes() (string, error) { return c.gate.Changes(c.Adapter, c.review()) }

// Approve lets the adapter run. Only the command line calls it: the plugin's server must not.
func (c *Candidate) Approve() error { return c.gate.Approve(c.Adapter, c.review()) }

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
