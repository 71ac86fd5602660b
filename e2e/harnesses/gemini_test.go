package harnesses_test

import (
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig/mockmodel"
)

var geminiCLI = harness{
	id: "gemini-cli", keyVariable: "GEMINI_API_KEY",
	uri: "/v1beta/models/gemini-3.8-flash:streamGenerateContent?alt=sse", keyHeader: "X-Goog-Api-Key",
	// With no model it would spend a turn of the script on choosing one.
	flags: []string{"--config", "model=gemini-3.8-flash"},
	shell: func(command string) mockmodel.ToolCall {
		return mockmodel.ToolCall{Name: "run_shell_command", Input: map[string]any{"command": command}}
	},
	unauthorized: mockmodel.HTTPError{
		Status: 401, Body: `{"error":{"code":401,"message":"Request had invalid authentication credentials.","status":"UNAUTHENTICATED"}}`,
	},
	outOfQuota: mockmodel.HTTPError{
		Status: 429, Body: `{"error":{"code":429,"message":"You exceeded your current quota.","status":"RESOURCE_EXHAUSTED",
			"details":[{"@type":"type.googleapis.com/google.rpc.QuotaFailure","violations":[{"quotaId":"GenerateRequestsPerDayPerProjectPerModel-FreeTier"}]}]}}`,
	},
}

func TestGeminiCLI(t *testing.T) { geminiCLI.test(t) }

// Google answers a wrong key with 400, not 401.
func TestGeminiCLIWithAWrongKey(t *testing.T) {
	geminiCLI.refused(t, mockmodel.HTTPError{
		Status: 400, Body: `{"error":{"code":400,"message":"API key not valid. Please pass a valid API key.","status":"INVALID_ARGUMENT",
			"details":[{"@type":"type.googleapis.com/google.rpc.ErrorInfo","reason":"API_KEY_INVALID","domain":"googleapis.com"}]}}`,
	}, event.ReasonAuth)
}

func TestGeminiCLIAcceptsOnlyEdits(t *testing.T) {
	geminiCLI.testAcceptEdits(t, mockmodel.ToolCall{Name: "write_file", Input: map[string]any{"file_path": "/workspace/edit.txt", "content": "x\n"}})
}

func TestGeminiCLIShowsRetriesAndHidesTheKey(t *testing.T) {
	overloaded := mockmodel.HTTPError{Status: 503, Body: `{"error":{"code":503,"message":"The model is overloaded.","status":"UNAVAILABLE"}}`}
	s := geminiCLI.newSession(t, mockmodel.Turn{Error: &overloaded}, geminiCLI.runs(lookForKey), mockmodel.Turn{Text: "Done."})
	run := s.startWithKey("--env", ownVariable, "Look around.").Wait().Want(event.Success, "")
	if !run.Warned("Attempt 1 failed") {
		t.Errorf("no warning of the retry\n%s", run)
	}
	wantKeyHidden(t, run)
}
