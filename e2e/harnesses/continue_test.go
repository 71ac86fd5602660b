package harnesses_test

import (
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/mockmodel"
)

// The model's address is among the first run's flags, so a continue that lost them would not reach it.
func TestClaudeCodeIsContinuedWithNoFlags(t *testing.T) {
	s := claudeCode.newSession(t,
		mockmodel.Turn{Text: "Ready."},
		claudeCode.runs(`echo "$STAGE ${#MY_TOKEN}" > seen.txt`), mockmodel.Turn{Text: "Written."},
		claudeCode.runs("true"), claudeCode.runs("true"), claudeCode.runs("true"), mockmodel.Turn{Text: "Past the cap."},
	)
	const token = "fake-token-0123456789"
	s.Env["MY_TOKEN"] = token
	s.start("--env", "STAGE=test", "--env", "MY_TOKEN", "--max-turns", "2", "Get ready.").Wait().Want(event.Success, "")

	s.Must("continue", "Write what you see.")
	assert.Contains(t, s.Must("diff"), "+test 21")
	s.wantConversation(t, "Get ready.", "Ready.", "Write what you see.")
	s.wantOnlyCalls(t, claudeCode.uri, claudeCode.keyHeader)

	assert.Contains(t, s.Paddock("continue", "Go on for ever.").Stdout, "budget_exceeded (max_turns)", `next     paddock diff`, "paddock continue ")
	assert.Nowhere(t, s.State, token)
	assert.Nowhere(t, s.State, fakeKey)
}
