package harnesses_test

import (
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/mockmodel"
)

func inBackground(command string) mockmodel.Turn {
	return mockmodel.Turn{ToolCalls: []mockmodel.ToolCall{{Name: "Bash", Input: map[string]any{"command": command, "run_in_background": true}}}}
}

func TestClaudeCodeWithACommandInTheBackground(t *testing.T) {
	server := inBackground("echo up > server.txt; sleep 600")
	t.Run("KeepsItsAnswer", func(t *testing.T) {
		t.Parallel()
		s := claudeCode.newSession(t, server, mockmodel.Turn{Text: "The server is up."}, mockmodel.Turn{Text: "It was."})
		run := s.start("--exit-grace", "1s", "--timeout", "2m", "Start the server.").Wait().Want(event.Success, "").WantWarning("--exit-grace")
		assert.Equal(t, run.Result.Output, "The server is up.")
		assert.Contains(t, run.Diff(), "+up")
		assert.Equal(t, len(s.model.Requests()), 2, "model calls")
	})
	t.Run("KeepsItsFailure", func(t *testing.T) {
		t.Parallel()
		s := claudeCode.newSession(t, server, mockmodel.Turn{Error: &claudeCode.outOfQuota})
		s.start("--exit-grace", "1s", "--timeout", "2m", "Start the server.").Wait().Want(event.Failure, event.ReasonQuota).WantWarning("--exit-grace")
	})
}
