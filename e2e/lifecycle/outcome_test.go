package lifecycle

import (
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

func TestOutcomes(t *testing.T) {
	t.Parallel()
	const answer = `printf '%s\n' '{"type":"done","text":"{\"n\":1}"}'`
	for _, c := range []struct {
		name, flags, task string
		status            event.Status
		reason            event.Reason
		printed           string
	}{
		{"last allowed turn", "--max-turns 2", "say 1; say 2; finish done", event.Success, "", ""},
		{"too many turns", "--max-turns 2", "say 1; say 2; " + forever, event.BudgetExceeded, event.ReasonMaxTurns, "work.txt"},
		{"whole budget spent", "--max-cost 0.3", "spend 0.1; spend 0.2; finish done", event.Success, "", ""},
		{"too costly", "--max-cost 1", "spend 0.75; spend 0.5; sleep 600", event.BudgetExceeded, event.ReasonMaxCost, `"cost_usd":1.25`},
		{"cost unknown", "--max-cost 1", "finish done", event.Success, "", "reported no cost"},
		{"wall clock", "--timeout 5s --idle-timeout 4s", "while :; do echo . >&2; sleep 0.1; done", event.BudgetExceeded, event.ReasonWallClock, "--timeout"},
		{"idle", "--idle-timeout 500ms", "sleep 600", event.Stalled, event.ReasonIdle, `"retryable":true`},
		{"exit code", "", "finish done; seq 9000 >&2; exit 3", event.Failure, event.ReasonExitCode, `8999\n9000\n"`},
		{"no result", "", "say hello", event.Failure, event.ReasonNoResult, `"exit_code":0`},
		{"empty result", "", "finish", event.Failure, event.ReasonEmptyResult, ""},
		{"diff missing", "--require-diff", "finish done", event.Failure, event.ReasonEmptyResult, "demands a diff"},
		{"diff given", "--require-diff", "touch new; finish", event.Success, "", ""},
		{"schema met", "--output-schema n.json", answer, event.Success, "", ""},
		{"schema unmet", "--output-schema n.json", "finish {}", event.Failure, event.ReasonOutputSchema, "missing property"},
		{"child holds stdout", "", "setsid sleep 6000 & finish done", event.Success, "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := world.Parallel(t)
			w.Write(w.Repo, "n.json", `{"type":"object","required":["n"]}`)
			r := w.Run(append(strings.Fields(c.flags), w.Adapter, c.task)...).Want(c.status, c.reason)
			assert.Contains(t, r.Stdout, c.printed)
			if c.status == event.Success {
				r.WantCode(0)
			} else {
				r.WantCode(1)
			}
			if size := len(r.Result.StderrTail); size > 8<<10 {
				t.Errorf("stderr_tail has %d bytes", size)
			}
		})
	}
}

func TestCostInAReportCountsToo(t *testing.T) {
	w := world.Parallel(t)
	const report = "  report: {format: json, event_map: [{emit: [{event: usage, with: {cost_usd: $.cost}}]}]}"
	w.Adapter = w.Approve(w.ShellYAML(report, `eval "$(cat)"`, `REPORT={report.path}; eval "$(cat)"`))
	w.Run("--max-cost", "1", w.Adapter, `echo '{"cost":2}' > "$REPORT"; finish done`).Want(event.BudgetExceeded, event.ReasonMaxCost)
}

func TestUnanswerableQuestions(t *testing.T) {
	t.Parallel()
	const ask = `echo work > work.txt; echo '{"type":"ask"}'; `
	asking := func(t *testing.T, policy string) *world.World {
		w := world.Parallel(t)
		w.Adapter = w.Approve(w.ShellYAML("", "  event_map:\n", "  on_unanswerable: "+policy+`
  event_map:
    - {when: {type: ask}, emit: [{event: approval_requested, with: {capability: deploy}}]}
`))
		return w
	}
	t.Run("abort", func(t *testing.T) {
		w := asking(t, "abort")
		r := w.Run(w.Adapter, ask+"sleep 600").Want(event.NeedsApproval, event.ReasonApproval)
		assert.Contains(t, r.Result.Detail, "deploy")
		assert.Contains(t, r.Diff(), "+work")
	})
	t.Run("deny", func(t *testing.T) {
		w := asking(t, "deny")
		r := w.Run(w.Adapter, ask+"finish done").Want(event.Success, "")
		asked, answers := world.Bodies[*event.ApprovalRequested](r), world.Bodies[*event.ApprovalResponse](r)
		if len(asked) != 1 || len(answers) != 1 || answers[0].Granted || answers[0].ID != asked[0].ID {
			t.Errorf("want one refusal\n%s", r)
		}
	})
}
