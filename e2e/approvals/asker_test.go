// Package approvals_test covers a harness's questions, through the command line and a real engine.
package approvals_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

// scripted runs $SCRIPT. `hear` prints the next line of stdin, for the event map to pass on as a message.
const scripted = `apiVersion: swarmkit/v1
kind: ExecutorAdapter
metadata: {id: asker, name: Asker, description: Runs a script that asks questions.}
provenance: {authored_by: human, version: 1.0.0}
spec:
  launch:
    command:
      - sh
      - -c
      - |
        ask() { printf '{"type":"ask","id":"%%s","text":"%%s"}\n' "$1" "$2"; }
        question() { printf '{"type":"question","text":"%%s","options":["red","blue"]}\n' "$1"; }
        hear() { read -r line && printf '%%s\n' "$line"; }
        finish() { printf '{"type":"done","text":"%%s"}\n' "$*"; }
        echo '{"type":"session","id":"s1"}'
        eval "$SCRIPT"
      - sh
      - "{task.statement}"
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
  sandbox: {kind: container, image: %s}
`

type user struct {
	*world.World
	t       *testing.T
	adapter string
}

func newUser(t *testing.T) *user {
	t.Parallel()
	w := world.New(t)
	return &user{w, t, w.Approve(fmt.Sprintf(scripted, testrig.BusyboxImage(t)))}
}

func (u *user) args(script string, flags ...string) []string {
	return append(flags, "--timeout", "2m", "--env", "SCRIPT="+script, u.adapter, "Work.")
}

func (u *user) converse(script string, flags ...string) *world.Run {
	return u.Converse(u.args(script, flags...)...)
}

func nextQuestion(run *world.Run) *event.InputRequested {
	return run.Await(`"type":"input_requested"`).Body.(*event.InputRequested)
}

func (u *user) wantResponses(run *world.Run, want ...event.ApprovalResponse) {
	u.t.Helper()
	same := func(got *event.ApprovalResponse, want event.ApprovalResponse) bool { return *got == want }
	if !slices.EqualFunc(world.Bodies[*event.ApprovalResponse](run), want, same) {
		u.t.Errorf("want the responses %+v\n%s", want, run)
	}
}

func (u *user) wantStopped(run *world.Run, detail string) {
	u.t.Helper()
	if run.Wait().Want(event.NeedsApproval, event.ReasonApproval); run.Code != 1 || !strings.Contains(run.Result.Detail, detail) {
		u.t.Errorf("exit %d with the detail %q, want 1 and %q", run.Code, run.Result.Detail, detail)
	}
}
