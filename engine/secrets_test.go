package engine

import (
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/internal/collect"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

func TestACutSummaryHoldsNoStartOfASecret(t *testing.T) {
	u := newRig(t, "", "  event_map:\n", "  event_map:\n    - {when: {type: tool}, emit: [{event: tool_call, with: {tool: sh, input_summary: $.input}}]}\n")
	run := u.run(`echo '{"type":"tool","input":"`+strings.Repeat(".", 2030)+`'$MY_TOKEN'"}'; finish ok`, with(`"env": {"MY_TOKEN": "not-a-real-key-0123456789"}`))
	transcript := run.wantOutput("ok").artifact(collect.RefTranscript)
	assert.Contains(t, transcript, "...…")
	assert.Lacks(t, run.String()+transcript, "not-a-real")
}

func TestASecretIsMaskedWhereverItIsPrintedAndNoticedInTheDiff(t *testing.T) {
	u := newRig(t, "", "role: assistant,", "role: assistant, delta: true,")
	run := u.run(`say "it is `+key[:10]+`"; say `+key[10:]+` and no more; echo $MY_TOKEN | tee leak >&2; finish $MY_TOKEN; exit 1`,
		with(`"env": {"MY_TOKEN": %q}`, key)).want(event.Failure, event.ReasonExitCode).wantWarning("the diff holds one of this run's secrets")
	said := ""
	for _, message := range bodies[*event.Message](run) {
		said += message.Text
	}
	assert.Equal(t, said, "it is [redacted] and no more")
	assert.Equal(t, run.result.StderrTail, "[redacted]\n")
	assert.Lacks(t, run.String()+run.artifact(collect.RefRaw)+run.artifact(collect.RefReport)+run.artifact(collect.RefTranscript), key)
}
