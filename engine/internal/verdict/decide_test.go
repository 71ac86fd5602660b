package verdict

import (
	"errors"
	"fmt"
	"reflect"
	"syscall"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

var success = event.Result{Status: event.Success, Output: `{"n": 1}`, StderrTail: "noise", Changes: &event.Changes{Files: 1}}

func failure(reason event.Reason) event.Result {
	return event.Result{Status: event.Failure, Reason: reason, Detail: "claimed", StderrTail: "noise"}
}

func failed(reason event.Reason) *Outcome { return Failed(reason, errors.New("saw "+string(reason))) }

func wantVerdict(t *testing.T, facts Facts, status event.Status, reason event.Reason) (event.Result, []string) {
	t.Helper()
	result, warnings := Decide(facts)
	if result.Status != status || result.Reason != reason {
		t.Errorf("got %s %s, want %s %s", result.Status, result.Reason, status, reason)
	}
	return result, warnings
}

func TestPrecedence(t *testing.T) {
	// Each overrules those below it. Its name is its reason too.
	order := []struct {
		name event.Reason
		set  func(*Facts, *Outcome)
	}{
		{"stopped", func(f *Facts, o *Outcome) { f.Stopped = o }},
		{"over the disk limit", func(f *Facts, o *Outcome) { f.Disk = o }},
		{"remote", func(f *Facts, o *Outcome) { f.Remote = o }},
		{"over budget", func(f *Facts, o *Outcome) { f.OverBudget = o }},
		{"blocked", func(f *Facts, o *Outcome) { f.Blocked = o }},
		{"failure", func(f *Facts, o *Outcome) { f.Failure = o }},
		{"no diff", func(f *Facts, o *Outcome) { f.NoDiff = o }},
	}
	for i, first := range order {
		for _, second := range order[i:] {
			t.Run(fmt.Sprintf("%s and %s", first.name, second.name), func(t *testing.T) {
				// The demand is unmet and a limit was hit, and both come last.
				facts := Facts{Claim: event.Result{Status: event.Success, Changes: &event.Changes{}}, Demands: Demands{Diff: true}, LimitsHit: []*Outcome{failed(event.ReasonOOM)}}
				first.set(&facts, failed(first.name))
				second.set(&facts, failed(second.name))
				want := first.name
				if second.name == "failure" && (want == "remote" || want == "over budget") {
					want = second.name // of which they may be only the consequences
				}
				result, warnings := wantVerdict(t, facts, event.Failure, want)
				assert.Equal(t, result.Detail, "saw "+string(want))
				assert.Equal(t, fmt.Sprint(warnings), "[saw oom]")
			})
		}
	}
}

func TestOnlyASuccessLosesItsStderr(t *testing.T) {
	result, _ := wantVerdict(t, Facts{Claim: success}, event.Success, "")
	assert.Equal(t, result.StderrTail, "")
	result, _ = wantVerdict(t, Facts{Claim: success, Stopped: Cancelled}, event.Cancelled, event.ReasonCancelled)
	assert.Equal(t, result.StderrTail+" "+result.Output, "noise "+success.Output)
}

func TestAClaimedFailureStandsUntilItIsOverruled(t *testing.T) {
	claim := failure(event.ReasonQuota)
	claim.Retryable, claim.RetryAfter = true, 30
	kept, _ := Decide(Facts{Claim: claim, NoDiff: failed(event.ReasonDiff), Demands: Demands{Diff: true}})
	assert.Equal(t, reflect.DeepEqual(kept, claim), true, "the claim is kept whole")
	overruled, _ := wantVerdict(t, Facts{Claim: claim, Stopped: Cancelled}, event.Cancelled, event.ReasonCancelled)
	if overruled.Retryable || overruled.RetryAfter != 0 {
		t.Errorf("the claim's advice on retrying is left: %+v", overruled)
	}
}

func TestALimitExplainsOnlyAFailureWithNoReasonOfItsOwn(t *testing.T) {
	for _, c := range []struct {
		claim    event.Result
		reason   event.Reason
		warnings string
	}{
		{failure(""), event.ReasonOOM, "[saw pids]"},
		{failure(event.ReasonExitCode), event.ReasonOOM, "[saw pids]"},
		{failure(event.ReasonNoResult), event.ReasonOOM, "[saw pids]"},
		{failure(event.ReasonEmptyResult), event.ReasonOOM, "[saw pids]"},
		{failure(event.ReasonHarnessError), event.ReasonOOM, "[saw pids]"},
		{failure(event.ReasonQuota), event.ReasonQuota, "[saw oom saw pids]"},
		{event.Result{Status: event.Stalled}, "", "[saw oom saw pids]"},
		{success, "", "[saw oom saw pids]"},
	} {
		t.Run(fmt.Sprint(c.claim.Status, " ", c.claim.Reason), func(t *testing.T) {
			_, warnings := wantVerdict(t, Facts{Claim: c.claim, LimitsHit: []*Outcome{failed(event.ReasonOOM), failed(event.ReasonPids)}}, c.claim.Status, c.reason)
			assert.Equal(t, fmt.Sprint(warnings), c.warnings)
		})
	}
}

func TestAFullDiskExplainsWhatItCanCause(t *testing.T) {
	for _, c := range []struct {
		reason               event.Reason
		ifFull, ifWriteFails bool
	}{
		{event.ReasonWorkspace, true, true},
		{event.ReasonSandbox, true, true},
		{event.ReasonDiff, true, true},
		{event.ReasonSetup, true, false},
		{event.ReasonImage, true, false},
		{event.ReasonExitCode, true, false},
		{event.ReasonAuth, false, false},
		{event.ReasonEngineLost, false, false},
	} {
		t.Run(string(c.reason), func(t *testing.T) {
			check := func(facts Facts, blamed bool) {
				t.Helper()
				if !blamed {
					wantVerdict(t, facts, event.Failure, c.reason)
					return
				}
				result, _ := wantVerdict(t, facts, event.Failure, event.ReasonDisk)
				assert.Contains(t, result.Detail, "the disk is full", facts.Failure.Detail)
			}
			check(Facts{Failure: failed(c.reason)}, false)
			check(Facts{Failure: failed(c.reason), DiskWasFull: true}, c.ifFull)
			check(Facts{Failure: Failed(c.reason, fmt.Errorf("writing: %w", syscall.ENOSPC))}, c.ifWriteFails)
		})
	}
	wantVerdict(t, Facts{Claim: failure(event.ReasonNoResult), DiskWasFull: true}, event.Failure, event.ReasonDisk)
	wantVerdict(t, Facts{Claim: success, DiskWasFull: true}, event.Success, "")
	wantVerdict(t, Facts{Claim: event.Result{Status: event.Stalled}, DiskWasFull: true}, event.Stalled, "")
}

func TestDemands(t *testing.T) {
	compiler := jsonschema.NewCompiler()
	assert.NoError(t, compiler.AddResource("urn:answer", map[string]any{"type": "object", "required": []any{"n"}}))
	schema := compiler.MustCompile("urn:answer")
	for name, c := range map[string]struct {
		demands Demands
		files   int
		output  string
		status  event.Status
		reason  event.Reason
	}{
		"none":             {Demands{}, 0, "", event.Success, ""},
		"both met":         {Demands{Diff: true, Schema: schema}, 1, `{"n": 1}`, event.Success, ""},
		"both unmet":       {Demands{Diff: true, Schema: schema}, 0, `{}`, event.Failure, event.ReasonEmptyResult},
		"another shape":    {Demands{Schema: schema}, 0, `{}`, event.Failure, event.ReasonOutputSchema},
		"prose":            {Demands{Schema: schema}, 0, `Done.`, event.Failure, event.ReasonOutputSchema},
		"prose after JSON": {Demands{Schema: schema}, 0, `{"n": 1} Done.`, event.Failure, event.ReasonOutputSchema},
	} {
		t.Run(name, func(t *testing.T) {
			claim := event.Result{Status: event.Success, Output: c.output, Changes: &event.Changes{Files: c.files}}
			wantVerdict(t, Facts{Claim: claim, Demands: c.demands}, c.status, c.reason)
		})
	}
}
