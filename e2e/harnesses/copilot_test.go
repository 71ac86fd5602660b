package harnesses_test

import (
	"testing"

	"github.com/paddock-run/paddock/internal/testrig/mockmodel"
)

var copilot = harness{
	id: "copilot", keyVariable: "ANTHROPIC_API_KEY",
	uri: "/v1/messages", keyHeader: "X-Api-Key",
	shell: func(command string) mockmodel.ToolCall {
		return mockmodel.ToolCall{Name: "bash", Input: map[string]any{"command": command, "description": "Run a command"}}
	},
	unauthorized: claudeCode.unauthorized,
	outOfQuota:   claudeCode.outOfQuota,
}

func TestCopilot(t *testing.T) { copilot.test(t) }

func TestCopilotOnOpenAI(t *testing.T) { copilot.testOnOpenAI(t, "/v1/responses") }

func TestCopilotOnChatCompletions(t *testing.T) {
	copilot.testOnOpenAI(t, "/v1/chat/completions", "--config", "openai_api=completions")
}

func TestCopilotAcceptsOnlyEdits(t *testing.T) {
	copilot.testAcceptEdits(t, mockmodel.ToolCall{Name: "create", Input: map[string]any{"path": "/workspace/edit.txt", "file_text": "x\n"}})
}
