package broker_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

// The harness prints nothing, ignores the stop signal, and calls twelve at a time.
func TestCapsStopASilentHarness(t *testing.T) {
	for reason, c := range map[event.Reason]struct {
		flags       []string
		least, most int
	}{
		event.ReasonMaxTurns:  {[]string{"--max-turns", "3"}, 3, 3},
		event.ReasonMaxTokens: {[]string{"--max-tokens", fmt.Sprint(callTokens + 1)}, 2, 1 + 4},
		event.ReasonMaxCost:   {[]string{"--max-cost", "0.002"}, 2, 1 + 4}, // a call costs $0.001134
	} {
		t.Run(string(reason), func(t *testing.T) {
			model := answers(12)
			run := newRig(t, model).run(`trap '' TERM; for i in $(seq 12); do call claude-sonnet-4-6 >/dev/null 2>&1 & done; wait; finish free`, c.flags...)
			run.Want(event.BudgetExceeded, reason)
			if calls := len(model.Requests()); calls < c.least || calls > c.most || len(world.Bodies[*event.Usage](run)) != calls {
				t.Errorf("%d calls, want %d to %d, each reported\n%s", calls, c.least, c.most, run)
			}
		})
	}
}

func TestAShellThatCrossesACapAndExitsIsOverBudget(t *testing.T) {
	r := newRig(t, answers(1))
	r.Paddock("shell", "--add-host", "gateway.test:127.0.0.1", "--config", "base_url="+r.gateway, "--max-tokens", "1", r.adapter, "--", "sh", "-c", call+"call")
	assert.Contains(t, r.Must("show", "--json", "last"), "budget_exceeded")
}

func TestFinishingOnTheLastTurnIsASuccess(t *testing.T) {
	run := newRig(t, answers(2)).run(`call >/dev/null && call >/dev/null && finish ok`, "--max-turns", "2").Want(event.Success, "")
	if run.Result.Usage.CostUSD != nil {
		t.Errorf("a cost for a model with no price\n%s", run)
	}
}

func TestACapThatCannotBeMeteredIsSaidFirst(t *testing.T) {
	for warning, flags := range map[string][]string{
		`"m" has no price`:            {"--max-cost", "1", "--config", "model=m"},
		"harness's own word":          {"--max-cost", "1", "--no-broker"},
		"--max-tokens cannot be held": {"--max-tokens", "1", "--no-broker"},
	} {
		t.Run(warning, func(t *testing.T) {
			run := newRig(t, answers(0)).run("finish ok", flags...).Want(event.Success, "")
			run.Events = run.Events[:slices.IndexFunc(run.Events, func(e event.Event) bool { return e.Body.Type() == "started" })]
			if !run.Warned(warning) {
				t.Errorf("no warning before the start\n%s", run)
			}
		})
	}
}

func TestMaxTokensWithNoBrokerTakesTheHarnesssWord(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	adapter := w.Shell(`  report: {format: json, event_map: [{emit: [{event: usage, with: {input_tokens: $.in}}]}]}`)
	w.Run("--max-tokens", "10", adapter, `echo '{"in": 11}' > .paddock-report.json; finish ok`).Want(event.BudgetExceeded, event.ReasonMaxTokens)
}

func TestALocalModelNeedsNoKeyAndAResumeKeepsIt(t *testing.T) {
	model := answers(2)
	r := newRig(t, model)
	delete(r.Env, "MODEL_KEY")
	const script = "call >/dev/null && finish ok"
	first := r.run(script).Want(event.Success, "")
	second := r.Run("--resume", first.ID, "--add-host", "gateway.test:127.0.0.1", r.adapter, call+script).Want(event.Success, "")
	if requests := model.Requests(); len(requests) != 2 || len(requests[1].Header.Values("X-Api-Key")) > 0 {
		t.Errorf("the model got %+v", requests)
	}
	if a, b := world.Bodies[*event.Started](first)[0], world.Bodies[*event.Started](second)[0]; a.ConfigHash != b.ConfigHash {
		t.Errorf("the config hash went from %s to %s", a.ConfigHash, b.ConfigHash)
	}
	r.Run(r.adapter, "finish ok").Want(event.Failure, event.ReasonAuth)
}

func TestBadSettingsAreRefused(t *testing.T) {
	r := newRig(t, answers(0))
	prices := func(text string) []string { return []string{"--prices", r.Write(t.TempDir(), "prices.json", text)} }
	for want, flags := range map[string][]string{
		`unknown field "cache"`:    prices(`{"m": {"input": 1, "output": 1, "cache": 1}}`),
		"output is missing":        prices(`{"m": {"input": 1}}`),
		"-1 is not a price":        prices(`{"m": {"input": -1, "output": 1}}`),
		"not a JSON object":        prices(`m: 1`),
		"not an http or https URL": {"--config", "base_url=gateway.test"},
		"has a login":              {"--config", "base_url=http://me:password@gateway.test"},
		"past the key broker":      {"--env", "MODEL_URL=http://gateway.test"},
	} {
		if out := r.Paddock(slices.Concat([]string{"run"}, flags, []string{r.adapter, "finish ok"})...); out.Code != 2 || !strings.Contains(out.Stderr, want) {
			t.Errorf("want %q: %+v", want, out)
		}
	}
}
