package interpret_test

import (
	"testing"

	"github.com/paddock-run/paddock/adapters/interpret"
	"github.com/paddock-run/paddock/engine/event"
)

const finalRules = `
event_map:
  - {when: {type: end}, emit: [{event: result, with: {status: $.status, output: $.out}}, {event: message, with: {text: $.out}}]}
  - {when: {type: last}, emit: [{event: result, with: {status: $.status, final: true}}]}
  - {when: {type: step}, emit: [{event: result, with: {status: success, final: false}}]}
  - {when: {type: say}, emit: [{event: message, with: {text: $.text}}]}
  - {when: {type: call}, emit: [{event: tool_call, with: {tool: x}}]}
  - {when: {type: bill}, emit: [{event: usage, with: {cost_usd: $.usd}}]}
  - set: {session_id: $.session, turn: $.turn}
`

const succeeded = `{"type":"end","status":"success","out":"the answer","session":"s"}` + "\n"

func TestWhenAResultIsFinal(t *testing.T) {
	for stream, want := range map[string]bool{
		succeeded: true,
		succeeded + `{"type":"bill","usd":1}` + "\n" + `{"type":"tick"}` + "\nbye": true,
		succeeded + `{"type":"say","text":"more"}`:                                 false,
		succeeded + `{"type":"call"}`:                                              false,
		succeeded + `{"session":"s"}`:                                              false,
		succeeded + `{"turn":"2"}`:                                                 false,
		succeeded + `{"type":"call"}` + "\n" + succeeded:                           true,
		`{"type":"end","status":"failure"}`:                                        false,
		`{"type":"last","status":"failure"}`:                                       true,
		`{"type":"step"}`:                                                          false,
	} {
		if got := record(compile(t, finalRules), interpret.Carry{}).feed(t, stream+"\n").FinalResult() != 0; got != want {
			t.Errorf("final is %v after %s", got, stream)
		}
	}
}

func TestAKeptResultOutlastsTheStop(t *testing.T) {
	r := record(compile(t, finalRules), interpret.Carry{}).feed(t, succeeded)
	r.KeepResult()
	r.feed(t, `{"type":"bill","usd":2}`+"\n"+`{"type":"end","status":"cancelled","out":"interrupted"}`+"\n")
	result := r.Result(interpret.Ending{ExitCode: 130})
	if result.Status != event.Success || result.Output != "the answer" || *result.ExitCode != 130 || *result.Usage.CostUSD != 2 {
		t.Errorf("got %+v", result)
	}
}

func TestAHarnessCannotClaimWhatOnlyPaddockSees(t *testing.T) {
	p := compile(t, `event_map: [{emit: [{event: result, with: {status: cancelled, reason: $.why}}]}]`)
	for _, why := range []event.Reason{event.ReasonHostLost, event.ReasonPanic} {
		if got := record(p, interpret.Carry{}).feed(t, `{"why":"`+string(why)+`"}`+"\n").Result(interpret.Ending{}).Reason; got != event.ReasonCancelled {
			t.Errorf("got %s", got)
		}
	}
}

func TestOnlyANewTurnUndoesClaudeCodesAnswer(t *testing.T) {
	for subtype, want := range map[string]bool{"hook_response": true, "task_updated": true, "init": false} {
		r := run(t, read(t, claudeAdapter), read(t, claudeCapture)+`{"type":"system","subtype":"`+subtype+`","session_id":"s"}`+"\n")
		if got := r.FinalResult() != 0; got != want {
			t.Errorf("final is %v after %s", got, subtype)
		}
	}
}
