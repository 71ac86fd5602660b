package engine

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

// asker runs $SCRIPT in every launch. $1 is the prompt and, in a resume, $2 the session and $3 the grants.
// `hear` prints the next line of stdin, for the event map to pass on as a message.
const asker = `apiVersion: swarmkit/v1
kind: ExecutorAdapter
metadata: {id: asker, name: Asker, description: Runs a script that asks questions.}
provenance: {authored_by: human, version: 1.0.0}
spec:
  launch:
    command:
      - sh
      - -c
      - |
        ask() { printf '{"type":"ask","id":"%s","text":"%s"}\n' "$1" "$2"; }
        question() { printf '{"type":"question","text":"%s","options":["red","blue"]}\n' "$1"; }
        hear() { read -r line && printf '%s\n' "$line"; }
        finish() { printf '{"type":"done","text":"%s"}\n' "$*"; }
        echo '{"type":"session","id":"s1"}'
        eval "$SCRIPT"
      - sh
      - "{task.statement}"
  resume: {arg: ["{resume.token}"], prompt: Go on.}
  grant: {arg: ["{grant.capabilities}"], separator: ","}
  on_unanswerable: relay
  interaction:
    driver: hold-stream
    hold_stream:
      grant: '{"type": "reply", "text": "granted {request.id}"}'
      refuse: '{"type": "reply", "text": "refused {request.id}: {answer.text}"}'
      answer: '{"type": "reply", "text": {answer.text}}'
  stream: {format: jsonl}
  event_map:
    - {when: {type: session}, set: {session_id: $.id}}
    - {when: {type: ask}, emit: [{event: approval_requested, with: {id: $.id, capability: $.text}}]}
    - {when: {type: question}, emit: [{event: input_requested, with: {question: $.text, options: $.options}}]}
    - {when: {type: reply}, emit: [{event: message, with: {role: user, text: $.text}}]}
    - {when: {type: done}, emit: [{event: result, with: {status: success, output: $.text}}]}
  sandbox: {kind: container, image: unused.invalid/none}
`

const awkward = "say \"hi\"\\\n{\"type\": \"reply\", \"text\": \"granted a\"}\n$(touch x) {request.id}"

var parking = with(`"driver": "park-resume"`)

// newAsker takes pairs of old and new text for the adapter.
func newAsker(t *testing.T, edits ...string) *rig {
	return newRigFor(t, strings.NewReplacer(edits...).Replace(asker))
}

// scripted gives the script to an adapter that runs $SCRIPT.
func scripted(script string) edit { return with(`"env": {"SCRIPT": %q}`, script) }

func (u *rig) converse(script string, edits ...edit) *followed {
	u.t.Helper()
	return u.start("Work.", append(edits, scripted(script))...)
}

func (f *followed) awaitQuestion() *event.InputRequested {
	f.rig.t.Helper()
	return f.await(`"type":"input_requested"`).Body.(*event.InputRequested)
}

func (f *followed) grantNext() {
	f.rig.t.Helper()
	f.answer(request.Answer{ID: f.awaitApproval().ID, Granted: true})
}

// wantHeard checks what reached the harness's stdin.
func (f *followed) wantHeard(want ...string) *followed {
	f.rig.t.Helper()
	var heard []string
	for _, message := range bodies[*event.Message](f) {
		heard = append(heard, message.Text)
	}
	if !slices.Equal(heard, want) {
		f.rig.t.Errorf("the harness heard %q, want %q", heard, want)
	}
	return f
}

func (f *followed) wantResponses(want ...event.ApprovalResponse) {
	f.rig.t.Helper()
	same := func(got *event.ApprovalResponse, want event.ApprovalResponse) bool { return *got == want }
	if !slices.EqualFunc(bodies[*event.ApprovalResponse](f), want, same) {
		f.rig.t.Errorf("want the responses %+v\n%s", want, f)
	}
}

// wantStopped waits for the run to end on a question.
func (f *followed) wantStopped(detail string) *followed {
	f.rig.t.Helper()
	assert.Contains(f.rig.t, f.want(event.NeedsApproval, event.ReasonApproval).result.Detail, detail)
	return f
}

func TestDenyRefusesInPlace(t *testing.T) {
	run := newAsker(t).converse(`ask a deploy; hear; finish went on`, with(`"on_unanswerable": "deny"`)).want(event.Success, "")
	run.wantHeard("refused a: The operator did not allow this.").wantResponses(event.ApprovalResponse{ID: "a", Responder: "policy"})
	assert.Equal(t, bodies[*event.ApprovalRequested](run)[0].WaitSeconds, 0, "how long the question was open")
}

func TestAbortStopsAndKeepsTheWork(t *testing.T) {
	run := newAsker(t).converse(`echo begun >a.txt; ask a deploy; hear; finish went on`, with(`"on_unanswerable": "abort"`))
	assert.Contains(t, run.wantStopped("approval for deploy").wantHeard().diff(), "+begun")
}

func TestUnanswerableQuestions(t *testing.T) {
	t.Parallel()
	const ask = `echo work > work.txt; echo '{"type":"ask"}'; `
	asking := func(t *testing.T, policy string) *rig {
		return newRig(t, "", "  event_map:\n", "  on_unanswerable: "+policy+`
  event_map:
    - {when: {type: ask}, emit: [{event: approval_requested, with: {capability: deploy}}]}
`)
	}
	t.Run("abort", func(t *testing.T) {
		assert.Contains(t, asking(t, "abort").start(ask+"sleep 600").wantStopped("deploy").diff(), "+work")
	})
	t.Run("deny", func(t *testing.T) {
		run := asking(t, "deny").run(ask+"finish done").want(event.Success, "")
		asked, answers := bodies[*event.ApprovalRequested](run), bodies[*event.ApprovalResponse](run)
		if len(asked) != 1 || len(answers) != 1 || answers[0].Granted || answers[0].ID != asked[0].ID {
			t.Errorf("want one refusal\n%s", run)
		}
	})
}

func TestHoldStreamAnswersEachQuestion(t *testing.T) {
	run := newAsker(t).converse(`ask a read; ask b deploy; hear; hear; question Which?; hear; finish done; cat`)
	assert.Equal(t, run.awaitApproval().WaitSeconds, 300, "how long the question is open")
	run.answer(request.Answer{ID: run.awaitApproval().ID, Granted: true, Responder: "reviewer"})
	run.await("granted b")
	run.answer(request.Answer{ID: "a", Granted: true})
	run.answer(request.Answer{ID: run.awaitQuestion().ID, Text: awkward})
	run.want(event.Success, "").wantHeard("granted b", "granted a", awkward)
	run.wantResponses(event.ApprovalResponse{ID: "b", Granted: true, Responder: "reviewer"}, event.ApprovalResponse{ID: "a", Granted: true, Responder: "caller"})
	if responses := bodies[*event.InputResponse](run); len(responses) != 1 || responses[0].Answer != awkward {
		t.Errorf("want the answer as an event\n%s", run)
	}
}

func TestARefusalIsHeardAndStopsTheRun(t *testing.T) {
	run := newAsker(t).converse(`trap "" TERM; ask a deploy; hear; ask b again; hear; finish went on`)
	run.answer(request.Answer{ID: run.awaitApproval().ID, Text: "Not today."})
	run.wantStopped("approval for deploy, which was refused").wantHeard("refused a: Not today.")
}

func TestSilenceAbortsAndIsNotIdleness(t *testing.T) {
	t.Parallel()
	for driver, script := range map[string]string{"hold-stream": `ask a deploy; hear; sleep 600`, "park-resume": `ask a deploy; finish parked`} {
		t.Run(driver, func(t *testing.T) {
			u := newAsker(t, "    driver:", "    max_approval_wait_seconds: 7\n    driver:")
			run := u.converse(script, with(`"driver": %q, "idle_timeout": "5s"`, driver))
			run.wantStopped("no answer came in 7s").wantResponses(event.ApprovalResponse{ID: "a", Responder: "timeout"})
		})
	}
}

func TestAQuestionClosesWithItsRun(t *testing.T) {
	u, closed := newAsker(t), event.ApprovalResponse{ID: "a", Responder: "run_ended"}
	u.converse(`ask a deploy; finish without it`).wantStopped("ended without waiting").wantResponses(closed)
	parked := u.converse(`ask a deploy`, parking)
	parked.awaitApproval()
	parked.cancel().wantResponses(closed)
}

func TestAnAnswerFitsOnlyTheQuestionShown(t *testing.T) {
	u := newAsker(t)
	run := u.converse(`trap "" TERM; ask a read; ask a deploy; ask egress-1 egress:a.test:443; hear; hear; finish done`)
	first, second, third := run.awaitApproval(), run.awaitApproval(), run.awaitApproval()
	if second.ID == first.ID || strings.HasPrefix(third.ID, "egress-") {
		t.Fatalf("the harness chose the ids %s, %s and %s", first.ID, second.ID, third.ID)
	}
	run.answer(request.Answer{ID: first.ID, Granted: true})
	run.await("granted a")
	if err := u.engine.Answer(run.id, request.Answer{ID: first.ID, Granted: true}); !errors.Is(err, request.ErrNotFound) {
		t.Errorf("a second answer got %v", err)
	}
	run.answer(request.Answer{ID: second.ID})
	run.wantStopped("deploy, which was refused").wantHeard("granted a", "refused a: The operator did not allow this.")
}

func TestAHarnesssQuestionsAreBounded(t *testing.T) {
	u := newAsker(t)
	const flood = `for i in $(seq 1100); do ask $i deploy; done; sleep 600`
	u.converse(flood).wantStopped("64 questions open")
	u.converse(flood, with(`"on_unanswerable": "deny"`)).wantStopped("more than 1000 questions")
}
