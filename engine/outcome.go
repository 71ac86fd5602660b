package engine

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/docker/go-units"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/paddock-run/paddock/adapters/interpret"
	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/errs/panics"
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
	if errors.Is(err, panics.ErrPanic) {
		reason = event.ReasonPanic
	} else if errors.Is(err, container.ErrUnavailable) && reason != event.ReasonEngineLost {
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
	case event.ReasonEngine, event.ReasonEngineLost, event.ReasonLinkLost, event.ReasonPluginLost, event.ReasonHostLost, event.ReasonSandboxDied,
		event.ReasonIdle, event.ReasonUnschedulable, event.ReasonClusterQuota, event.ReasonEvicted, event.ReasonPodDeleted:
		result.Retryable = true
	default:
		result.Retryable = false
	}
	return result
}

// conclude reads what the harness left, now that the container is gone, and judges the run.
func (r *run) conclude(h *harness) *event.Result {
	r.readReport(h)
	if h.stoppedBy == nil && h.lost == nil {
		h.stoppedBy = r.overBudget(h) // a report may be the first word of the cost
	}
	if r.MaxCostUSD > 0 && r.brokered == nil && h.Usage().CostUSD == nil {
		r.warn("the harness reported no cost, so paddock could not hold it to --max-cost")
	}
	work, diffErr := saveWork(r.recorder, r.workspace)
	result := h.Result(interpret.Ending{
		ExitCode: h.Code, HasDiff: work.changes != nil && work.changes.Files > 0, MediaExists: r.mediaExists, Now: time.Now(),
	})
	work.addTo(result)
	if r.brokered != nil {
		result.Usage = r.brokered.meter.Usage()
	}
	if result.SessionID == "" {
		result.SessionID = r.launch.SessionID
	}
	if h.lost != nil {
		result.ExitCode = nil
	} else if r.hasOwnCgroup() {
		result.PeakMemoryBytes = max(0, h.PeakMemoryBytes)
	}

	// A harness that has a reason of its own, a quota say, was not stopped by a limit that it brushed against.
	unexplained := result.Status == event.Failure && isVague(result.Reason)
	limitsHit := r.limitsHit(h.ending)
	switch {
	case h.stoppedBy != nil:
		h.stoppedBy.apply(result)
	case r.blockedNote != nil:
		r.blocked().apply(result)
	case h.lost != nil:
		h.lost.apply(result)
	case len(limitsHit) > 0 && unexplained:
		limitsHit[0].apply(result)
		limitsHit = limitsHit[1:]
	case result.Status == event.Success && diffErr != nil:
		failed(event.ReasonDiff, diffErr).apply(result)
	case result.Status == event.Success:
		if unmet := r.checkDemands(result); unmet != nil {
			unmet.apply(result)
		}
	}
	for _, hit := range limitsHit {
		r.warn("%s", hit.detail)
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

// limitsHit reads the cgroup's counters. They are the sandbox's own only where its limit held.
func (r *run) limitsHit(end ending) (hits []*outcome) {
	if r.held == nil {
		return nil
	}
	if end.OOMKills > 0 && r.held.Memory.Enforced {
		hits = append(hits, r.outOfMemory())
	}
	if end.RefusedForks > 0 && r.held.Pids.Enforced {
		hits = append(hits, failed(event.ReasonPids, fmt.Errorf("the limit of %d processes and threads was reached; --pids sets it", r.limits().Pids)))
	}
	return hits
}

// hasOwnCgroup is false where init may have read the cgroup of the user's whole login.
func (r *run) hasOwnCgroup() bool {
	if r.held == nil || !r.held.Memory.Enforced {
		return false
	}
	info := r.backend.Info()
	return !info.Rootless || info.CgroupVersion != 1
}

// largestChanges picks the files that a summary names.
func largestChanges(files []event.FileStat) []event.FileStat {
	const most = 20
	bySize := slices.SortedStableFunc(slices.Values(files), func(a, b event.FileStat) int {
		return cmp.Compare(b.Insertions+b.Deletions, a.Insertions+a.Deletions)
	})
	largest := bySize[:min(len(files), most)]
	slices.SortFunc(largest, func(a, b event.FileStat) int { return strings.Compare(a.Path, b.Path) })
	return largest
}

func (r *run) outOfMemory() *outcome {
	limit := units.BytesSize(float64(r.limits().MemoryBytes))
	return failed(event.ReasonOOM, fmt.Errorf("a process was killed at the memory limit of %s; --memory sets it", limit))
}

func (p *plan) planOutput() error {
	if len(p.OutputSchema) == 0 {
		return nil
	}
	const name = "paddock:///output" // against a URN, a relative $ref would name this same schema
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
