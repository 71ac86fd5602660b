package engine

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/docker/go-units"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/paddock-run/paddock/adapters/interpret"
	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/engine/event"
)

// outcome is paddock's own word on why a run did not succeed. It overrules the harness's.
type outcome struct {
	status event.Status
	reason event.Reason
	detail string
}

var cancelled = &outcome{event.Cancelled, event.ReasonCancelled, "cancelled by the caller"}

func (o *outcome) Error() string { return o.detail }

// failed gives err a reason, unless it has a better one.
func failed(reason event.Reason, err error) *outcome {
	if known, ok := errors.AsType[*outcome](err); ok {
		return known
	}
	if errors.Is(err, container.ErrUnavailable) && reason != event.ReasonEngineLost {
		reason = event.ReasonEngine
	}
	return &outcome{event.Failure, reason, err.Error()}
}

// blame is failed for an error that may be nil.
func blame(reason event.Reason, err error) error {
	if err == nil {
		return nil
	}
	return failed(reason, err)
}

func (o *outcome) apply(result *event.Result) *event.Result {
	result.Status, result.Reason, result.Detail, result.RetryAfter = o.status, o.reason, o.detail, 0
	switch o.reason {
	case event.ReasonEngine, event.ReasonEngineLost, event.ReasonLinkLost, event.ReasonPluginLost, event.ReasonSandboxDied, event.ReasonIdle:
		result.Retryable = true
	default:
		result.Retryable = false
	}
	return result
}

// conclude reads what the harness left, now that the container is gone, and judges the run.
func (r *run) conclude(h *harness) *event.Result {
	r.readReport(h)
	work, diffErr := saveWork(r.recorder, r.workspace)
	result := h.Result(interpret.Ending{
		ExitCode: h.Code, HasDiff: work.changes != nil && work.changes.Files > 0, MediaExists: r.mediaExists, Now: time.Now(),
	})
	work.addTo(result)
	if result.SessionID == "" {
		result.SessionID = r.launch.SessionID
	}
	if h.lost != nil {
		result.ExitCode = nil
	}

	// A harness that has a reason of its own, a quota say, was not stopped by a limit that it brushed against.
	unexplained := result.Status == event.Failure && isVague(result.Reason)
	limitHit := r.limitHit(h.ending)
	switch {
	case h.stoppedBy != nil:
		h.stoppedBy.apply(result)
	case h.lost != nil:
		h.lost.apply(result)
	case limitHit != nil && unexplained:
		limitHit.apply(result)
		limitHit = nil
	case result.Status == event.Success && diffErr != nil:
		failed(event.ReasonDiff, diffErr).apply(result)
	case result.Status == event.Success:
		if unmet := r.checkDemands(result); unmet != nil {
			unmet.apply(result)
		}
	}
	if limitHit != nil {
		r.warn("%s", limitHit.detail)
	}
	if result.Status != event.Success {
		result.StderrTail = h.stderr
	}
	return result
}

func isVague(reason event.Reason) bool {
	switch reason {
	case "", event.ReasonExitCode, event.ReasonNoResult, event.ReasonEmptyResult, event.ReasonHarnessError:
		return true
	}
	return false
}

// limitHit reads the cgroup's counters. They are the sandbox's own only where its limit held.
func (r *run) limitHit(end ending) *outcome {
	switch {
	case r.held == nil:
		return nil
	case end.OOMKills > 0 && r.held.Memory.Enforced:
		return r.outOfMemory()
	case end.RefusedForks > 0 && r.held.Pids.Enforced:
		return failed(event.ReasonPids, fmt.Errorf("the limit of %d processes and threads was reached; --pids sets it", r.limits().Pids))
	}
	return nil
}

func (r *run) outOfMemory() *outcome {
	limit := units.BytesSize(float64(r.limits().MemoryBytes))
	return failed(event.ReasonOOM, fmt.Errorf("a process was killed at the memory limit of %s; --memory sets it", limit))
}

func (p *plan) planOutput() error {
	if len(p.OutputSchema) == 0 {
		return nil
	}
	const name = "urn:paddock:output"
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // a $ref reads no file and no network
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(p.OutputSchema))
	if err == nil {
		err = compiler.AddResource(name, document)
	}
	if err == nil {
		p.schema, err = compiler.Compile(name)
	}
	if err != nil {
		return fmt.Errorf("the output schema is not a self-contained JSON Schema: %w", err)
	}
	return nil
}

// checkDemands holds a success to what the request asked of it.
func (p *plan) checkDemands(result *event.Result) *outcome {
	if p.RequireDiff && result.Changes.Files == 0 {
		return failed(event.ReasonEmptyResult, errors.New("the request demands a diff, and no file changed"))
	}
	if p.schema == nil {
		return nil
	}
	answer, err := jsonschema.UnmarshalJSON(strings.NewReader(result.Output))
	if err == nil {
		err = p.schema.Validate(answer)
	}
	if err != nil {
		return failed(event.ReasonOutputSchema, fmt.Errorf("the answer does not fit the output schema: %.2000s", err.Error()))
	}
	return nil
}
