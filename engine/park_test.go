package engine

import (
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

func TestParkResumeAddsUpGrants(t *testing.T) {
	// The second launch does not exit by itself.
	run := newAsker(t).converse(`case $3 in "") ask a read; finish parked;; read) ask a "run(a,b)"; exec sleep 600;; *) finish "$1 $2 $3";; esac`,
		parking, with(`"grace": "2s"`))
	run.grantNext()
	run.grantNext()
	assert.Equal(t, len(bodies[*event.Started](run.wantOutput("Go on. s1 read,run(a,b)"))), 1, "started events")
}

func TestParkResumeMakesAnAnswerThePrompt(t *testing.T) {
	run := newAsker(t).converse(`if [ -z "$2" ]; then question Which?; else printf '%s\n' "$1" >answer.txt; finish done; fi`, parking)
	run.answer(request.Answer{ID: run.awaitQuestion().ID, Text: awkward})
	diff := run.want(event.Success, "").diff()
	if run.result.Changes.Files != 1 || !strings.HasSuffix(diff, "@@\n+"+strings.ReplaceAll(awkward, "\n", "\n+")+"\n") {
		t.Errorf("the diff:\n%s", diff)
	}
}

func TestParkResumeDoesNotGoRoundInCircles(t *testing.T) {
	run := newAsker(t).converse(`ask a read`, parking)
	run.grantNext()
	run.wantStopped("with that grant already")
}

func TestParkResumeNeverUsesStaleFiles(t *testing.T) {
	u := newAsker(t, "  launch:\n", "  launch:\n    files: {~/grants: '{grant.capabilities}'}\n")
	run := u.converse(`[ -n "$2" ] || ask a read; finish done`, parking)
	run.grantNext()
	run.wantStopped("launch.files")
}

func TestAGrantIsNoWiderThanItLooks(t *testing.T) {
	t.Parallel()
	for capability, why := range map[string]string{"read,deploy": "more than one", "--anything": "a flag", "read($KEY)": "holds a secret"} {
		t.Run(why, func(t *testing.T) {
			u := newAsker(t, "  launch:\n", "  launch:\n    env: {KEY: '{credential.model_provider}'}\n")
			u.variables["KEY"] = key
			run := u.converse(`ask a "`+capability+`"`, parking, with(`"max_approval_wait": "20s"`))
			run.wantStopped(why).wantResponses(event.ApprovalResponse{ID: "a", Responder: "policy"})
			assert.Lacks(t, run.String(), key)
		})
	}
}

func TestParkResumeNeedsATurnToUseItsAnswer(t *testing.T) {
	run := newAsker(t, "role: user", "role: assistant").converse(`echo '{"type":"reply","text":"hello"}'; ask a read`, parking, with(`"max_turns": 1`))
	run.grantNext()
	assert.Contains(t, run.want(event.BudgetExceeded, event.ReasonMaxTurns).result.Detail, "no turn is left")
}
