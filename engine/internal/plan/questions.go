package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/paddock-run/paddock/adapters"
)

const (
	defaultApprovalWait = 300 * time.Second
	longestApprovalWait = 365 * 24 * time.Hour // keeps an adapter's number from overflowing
)

// Questions says how the harness's questions are dealt with.
type Questions struct {
	Policy string // abort, deny or relay
	Driver string // empty if no answer can reach the harness
	Wait   time.Duration
}

func (d *draft) planQuestions() error {
	switch {
	case !slices.Contains([]string{"", adapters.Abort, adapters.Deny, adapters.Relay}, d.req.OnUnanswerable):
		return fmt.Errorf("there is no --on-unanswerable %q: use deny, abort or relay", d.req.OnUnanswerable)
	case !slices.Contains([]string{"", adapters.HoldStream, adapters.ParkResume}, d.req.Driver):
		return fmt.Errorf("there is no --driver %q: use hold-stream or park-resume", d.req.Driver)
	case d.req.MaxApprovalWait < 0:
		return errors.New("--max-approval-wait cannot be negative: leave it out for the default")
	}
	spec, q := d.task.Adapter.Spec, &d.task.Questions
	declaredWait := time.Duration(min(spec.Interaction.MaxApprovalWaitSeconds, longestApprovalWait.Seconds()) * float64(time.Second))
	q.Wait = cmp.Or(time.Duration(d.req.MaxApprovalWait), declaredWait, defaultApprovalWait)
	q.Policy = cmp.Or(d.req.OnUnanswerable, spec.OnUnanswerable)
	if q.Policy == adapters.Abort && d.req.OnUnanswerable == "" && d.req.Driver == "" {
		return nil // no one has asked to hear questions, so the harness is not launched to put them
	}
	driver := cmp.Or(d.req.Driver, spec.Interaction.Driver)
	switch err := d.task.Adapter.CheckDriver(driver); {
	case err == nil:
		q.Driver, d.task.Inputs.HoldStream = driver, driver == adapters.HoldStream
	case d.req.OnUnanswerable == adapters.Relay || d.req.Driver != "":
		return fmt.Errorf("adapter %s cannot be given answers: %w", d.task.Adapter.ID, err)
	case q.Policy == adapters.Relay:
		q.Policy = adapters.Abort
		d.warn("adapter %s cannot be given answers, so a question will end the run: %v", d.task.Adapter.ID, err)
	}
	return nil
}
