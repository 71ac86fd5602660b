package engine

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/paddock-run/paddock/adapters"
	"github.com/paddock-run/paddock/engine/event"
)

const (
	defaultApprovalWait = 300 * time.Second
	longestApprovalWait = 365 * 24 * time.Hour // keeps an adapter's number from overflowing
	defaultResumePrompt = "What you asked for has been approved. Carry on with the task."
)

// interacting is how the harness's questions are dealt with.
type interacting struct {
	onQuestion   string // abort, deny or relay
	driver       string // empty if no answer can reach the harness
	approvalWait time.Duration
}

func (p *plan) planInteraction() error {
	switch {
	case !slices.Contains([]string{"", adapters.Abort, adapters.Deny, adapters.Relay}, p.OnUnanswerable):
		return fmt.Errorf("there is no --on-unanswerable %q: use deny, abort or relay", p.OnUnanswerable)
	case !slices.Contains([]string{"", adapters.HoldStream, adapters.ParkResume}, p.Driver):
		return fmt.Errorf("there is no --driver %q: use hold-stream or park-resume", p.Driver)
	case p.MaxApprovalWait < 0:
		return errors.New("--max-approval-wait cannot be negative: leave it out for the default")
	}
	spec := p.adapter.Spec
	declaredWait := time.Duration(min(spec.Interaction.MaxApprovalWaitSeconds, longestApprovalWait.Seconds()) * float64(time.Second))
	p.approvalWait = cmp.Or(time.Duration(p.MaxApprovalWait), declaredWait, defaultApprovalWait)
	p.onQuestion = cmp.Or(p.OnUnanswerable, spec.OnUnanswerable)
	if p.onQuestion == adapters.Abort && p.OnUnanswerable == "" && p.Driver == "" {
		return nil // no one has asked to hear questions, so the harness is not launched to put them
	}
	driver := cmp.Or(p.Driver, spec.Interaction.Driver)
	switch err := p.adapter.CheckDriver(driver); {
	case err == nil:
		p.driver, p.inputs.HoldStream = driver, driver == adapters.HoldStream
	case p.OnUnanswerable == adapters.Relay || p.Driver != "":
		return fmt.Errorf("adapter %s cannot be given answers: %w", p.adapter.ID, err)
	case p.onQuestion == adapters.Relay:
		p.onQuestion = adapters.Abort
		p.notes = append(p.notes, fmt.Sprintf("adapter %s cannot be given answers, so a question will end the run: %v", p.adapter.ID, err))
	}
	return nil
}

// checkGrant says why a relaunch with the capability would be of no use, or would grant what the caller did not see.
func (r *run) checkGrant(capability string) error {
	switch {
	case slices.Contains(r.inputs.Grant, capability):
		return errors.New("it was launched with that grant already")
	case r.secrets.Text(capability) != capability:
		return errors.New("that holds a secret, so it cannot be shown whole")
	}
	return r.adapter.CheckGrant(capability)
}

// unpark readies the launch that continues the session with what the caller said.
func (r *run) unpark(h *harness, grants, texts []string) error {
	if r.session.ID == "" {
		return errors.New("it named no session")
	}
	for _, capability := range grants {
		if !slices.Contains(r.inputs.Grant, capability) {
			r.inputs.Grant = append(r.inputs.Grant, capability)
		}
	}
	if len(grants) > 0 || len(texts) == 0 {
		texts = slices.Insert(texts, 0, cmp.Or(r.adapter.Spec.Resume.Prompt, defaultResumePrompt))
	}
	r.inputs.Statement, r.inputs.ResumeToken = strings.Join(texts, "\n\n"), r.session.ID
	r.readReport(h)
	if over := cmp.Or(r.overBudget(h), r.shareOutBudget(h)); over != nil {
		return over
	}
	written := r.launch.Files
	if err := r.relaunch(); err != nil {
		return err
	}
	if !maps.Equal(written, r.launch.Files) {
		return errors.New("its launch.files would change, and they are written only once: pass the task, budget and grants another way")
	}
	return nil
}

// shareOutBudget tells a harness that enforces its own caps only what is left of them.
func (r *run) shareOutBudget(h *harness) *outcome {
	if r.MaxTurns > 0 {
		if r.inputs.MaxTurns = r.MaxTurns - h.Turns(); r.inputs.MaxTurns <= 0 {
			return &outcome{event.BudgetExceeded, event.ReasonMaxTurns, "no turn is left in which to use the answer; --max-turns sets the limit"}
		}
	}
	if spent := h.Usage().CostUSD; r.MaxCostUSD > 0 && spent != nil && r.brokered == nil {
		if r.inputs.MaxCostUSD = r.MaxCostUSD - *spent; r.inputs.MaxCostUSD <= 0 {
			return &outcome{event.BudgetExceeded, event.ReasonMaxCost, "nothing is left to spend on using the answer; --max-cost sets the limit"}
		}
	}
	return nil
}

func needsApproval(format string, args ...any) *outcome {
	return &outcome{event.NeedsApproval, event.ReasonApproval, fmt.Sprintf(format, args...)}
}
