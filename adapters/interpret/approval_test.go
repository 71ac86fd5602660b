package interpret_test

import (
	"strings"
	"testing"

	"github.com/paddock-run/paddock/adapters/interpret"
	"github.com/paddock-run/paddock/engine/event"
)

func TestWhichApprovalsAreAsked(t *testing.T) {
	program := compile(t, `
event_map:
  - when: {type: ask}
    emit: [{event: approval_requested, with: {capability: $.for, already_refused: $.late, skip: $.skip}}]`)
	const stream = `{"type":"ask","for":"live"}
{"type":"ask","for":"late","late":true}
{"type":"ask","for":"skipped","skip":true}
`
	for askAgain, want := range map[bool]string{false: "live", true: "live late"} {
		var asked []string
		in := program.New(interpret.Options{AskAgain: askAgain, Emit: func(_ event.Source, body event.Body) {
			asked = append(asked, body.(*event.ApprovalRequested).Capability)
		}})
		_, _ = in.Write([]byte(stream))
		same(t, "asked", strings.Join(asked, " "), want)
	}
}

func TestTheNextProcessAddsUsageAndNeedsItsOwnResult(t *testing.T) {
	r := run(t, `
event_map:
  - when: {type: usage}
    emit: [{event: usage, with: {output_tokens: $.n, running_total: process}}]
  - when: {type: done}
    emit: [{event: result, with: {status: success, output: done}}]`, `{"type":"usage","n":5}`, `{"type":"done"}`)
	r.NextProcess()
	result := r.feed(t, `{"type":"usage","n":7}`).Result(interpret.Ending{})
	same(t, "tokens", result.Usage.OutputTokens, 12)
	same(t, "reason", result.Reason, event.ReasonNoResult)
}

func TestAReportCannotAsk(t *testing.T) {
	_, err := interpret.Compile(parse(t, `
event_map: [{when: {type: done}, emit: [{event: result, with: {status: success}}]}]
report: {event_map: [{emit: [{event: input_requested, with: {question: $.q}}]}]}`))
	if err == nil || !strings.Contains(err.Error(), "no answer can be given") {
		t.Errorf("got %v", err)
	}
}
