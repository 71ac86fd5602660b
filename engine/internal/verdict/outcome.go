// Package verdict decides what a run's result says. It reads no file and no clock.
// Start with [Decide].
package verdict

import (
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/errs/panics"
	"github.com/paddock-run/paddock/netpolicy/broker"
)

// Outcome is paddock's own word on why a run did not succeed. It overrules the harness's.
type Outcome struct {
	Status event.Status
	Reason event.Reason
	Detail string

	diskFull bool // a write was refused for lack of room
}

// Cancelled is the outcome of a run that its caller stopped.
var Cancelled = &Outcome{Status: event.Cancelled, Reason: event.ReasonCancelled, Detail: "cancelled by the caller"}

func (o *Outcome) Error() string { return o.Detail }

// Failed gives err a reason, unless it has a better one. It returns nil for no error.
func Failed(reason event.Reason, err error) *Outcome {
	if known, ok := errors.AsType[*Outcome](err); ok || err == nil {
		return known
	}
	if errors.Is(err, panics.ErrPanic) {
		reason = event.ReasonPanic
	} else if errors.Is(err, container.ErrUnavailable) && reason != event.ReasonEngineLost {
		reason = event.ReasonEngine
	}
	return &Outcome{Status: event.Failure, Reason: reason, Detail: err.Error(), diskFull: errors.Is(err, syscall.ENOSPC)}
}

// Blame is [Failed] for a function that returns an error.
func Blame(reason event.Reason, err error) error {
	if err == nil {
		return nil
	}
	return Failed(reason, err)
}

// OverBudget is the outcome of a run that reached one of its caps.
func OverBudget(reason event.Reason, detail string) *Outcome {
	return &Outcome{Status: event.BudgetExceeded, Reason: reason, Detail: detail}
}

// Exceeded is [OverBudget] for what a meter found, or nil if it found nothing.
func Exceeded(excess *broker.Excess) *Outcome {
	if excess == nil {
		return nil
	}
	return OverBudget(excess.Reason, excess.Detail)
}

// NeedsApproval is the outcome of a run whose question got no answer that it could go on with.
func NeedsApproval(format string, args ...any) *Outcome {
	return &Outcome{Status: event.NeedsApproval, Reason: event.ReasonApproval, Detail: fmt.Sprintf(format, args...)}
}

// retryable are the reasons that lie with the machines and not with the request.
var retryable = []event.Reason{
	event.ReasonEngine, event.ReasonEngineLost, event.ReasonLinkLost, event.ReasonPluginLost, event.ReasonHostLost, event.ReasonSandboxDied,
	event.ReasonIdle, event.ReasonUnschedulable, event.ReasonClusterQuota, event.ReasonEvicted, event.ReasonPodDeleted,
}

// Apply makes the result say this outcome.
func (o *Outcome) Apply(result *event.Result) {
	result.Status, result.Reason, result.Detail = o.Status, o.Reason, o.Detail
	result.Retryable, result.RetryAfter = slices.Contains(retryable, o.Reason), 0
}
