package engine

import (
	"errors"
	"fmt"
	"time"

	"github.com/paddock-run/paddock/adapters/interpret"
	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/link"
)

// harness is the launched agent, and what is known of it once it has ended.
type harness struct {
	*interpret.Interpreter
	ending
	// stoppedBy is set if it did not end of its own accord.
	stoppedBy *outcome
}

// runHarness returns an error only if nothing was launched.
func (r *run) runHarness() (*harness, error) {
	limit := time.Duration(r.Timeout)
	clock := time.AfterFunc(limit, func() {
		r.stop(&outcome{event.BudgetExceeded, event.ReasonWallClock, fmt.Sprintf("still running after %v; --timeout sets the limit", limit)})
	})
	defer clock.Stop()

	r.egressGate.Lock()
	p, err := r.startProcess(link.Exec{Argv: r.launch.Argv, Stdin: []byte(r.launch.Stdin)})
	if err == nil {
		r.emit(event.FromPaddock, r.started())
	}
	r.egressGate.Unlock()
	if errors.Is(err, errNotLaunched) {
		return nil, r.missingBinary(err)
	} else if err != nil {
		return nil, err
	}

	h := &harness{}
	h.Interpreter = r.adapter.Program().New(interpret.Options{Emit: func(source event.Source, body event.Body) {
		r.emit(source, body)
		r.answer(body)
		if over := r.overBudget(h); over != nil {
			r.stop(over)
		}
	}})
	h.ending = p.wait(h)
	_ = h.Close()
	h.stoppedBy = r.stopped()
	return h, nil
}

func (r *run) started() *event.Started {
	started := &event.Started{
		Kind: r.adapter.ID, Ref: r.launch.Config["model"], ConfigHash: r.configHash(),
		Image: r.image.ID, Runtime: runtimeHost, UID: r.uid,
	}
	if r.backend != nil {
		started.Runtime = r.backend.Info().Name
	}
	return started
}

func (r *run) missingBinary(err error) *outcome {
	if r.onHost() {
		return failed(event.ReasonBinary, fmt.Errorf("%w: install it, or leave out --runtime host", err))
	}
	return failed(event.ReasonBinary, fmt.Errorf("in the image, %w: use an image that has it, or correct the adapter's launch.command", err))
}

// overBudget is nil while the harness has taken no more than the request allows.
func (p *plan) overBudget(h *harness) *outcome {
	if p.MaxTurns > 0 && h.Turns() > p.MaxTurns {
		return &outcome{event.BudgetExceeded, event.ReasonMaxTurns, fmt.Sprintf("more than %d turns; --max-turns sets the limit", p.MaxTurns)}
	}
	const rounding = 1e-9 // 0.1 and 0.2 add up to more than 0.3
	if cost := h.Usage().CostUSD; p.MaxCostUSD > 0 && cost != nil && *cost > p.MaxCostUSD+rounding {
		return &outcome{event.BudgetExceeded, event.ReasonMaxCost, fmt.Sprintf("spent $%.6g of $%.6g; --max-cost sets the limit", *cost, p.MaxCostUSD)}
	}
	return nil
}

// answer deals with a question from the harness, which has no one to ask and must not hang.
func (r *run) answer(body event.Body) {
	const responder = "policy"
	var response event.Body
	var wanted string
	switch question := body.(type) {
	case *event.ApprovalRequested:
		response, wanted = &event.ApprovalResponse{ID: question.ID, Responder: responder}, "approval for "+question.Capability
	case *event.InputRequested:
		response, wanted = &event.InputResponse{ID: question.ID, Responder: responder}, "an answer to: "+question.Question
	default:
		return
	}
	if r.adapter.Spec.OnUnanswerable == "deny" {
		r.emit(event.FromPaddock, response)
	} else {
		r.stop(&outcome{event.NeedsApproval, event.ReasonApproval, "the harness needs " + wanted})
	}
}
