package engine

import (
	"strings"
	"testing"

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
