package harnesses_test

import (
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/mockmodel"
)

var geminiCLI = harness{
	id: "gemini-cli", keyVariable: "GEMINI_API_KEY",
	// With no model it would spend a turn of the script on choosing one.
	flags: []string{"--config", "model=gemini-3.8-flash"},
	shell: func(command string) mockmodel.ToolCall {
		return mockmodel.ToolCall{Name: "run_shell_command", Input: map[string]any{"command": command}}
	},
	// Google answers a wrong key with 400, not 401.
	unauthorized: mockmodel.HTTPError{
		Status: 400, Body: `{"error":{"code":400,"message":"API key not valid. Please pass a valid API key.","status":"INVALID_ARGUMENT",
			"details":[{"@type":"type.googleapis.com/google.rpc.ErrorInfo","reason":"API_KEY_INVALID","domain":"googleapis.com"}]}}`,
	},
	outOfQuota: mockmodel.HTTPError{
		Status: 429, Body: `{"error":{"code":429,"message":"You exceeded your current quota.","status":"RESOURCE_EXHAUSTED",
			"details":[{"@type":"type.googleapis.com/google.rpc.QuotaFailure","violations":[{"quotaId":"GenerateRequestsPerDayPerProjectPerModel-FreeTier"}]}]}}`,
	},
}

func TestGeminiCLI(t *testing.T) { geminiCLI.test(t) }

func TestGeminiCLIShowsRetriesAndHidesTheKey(t *testing.T) {
	overloaded := mockmodel.HTTPError{Status: 503, Body: `{"error":{"code":503,"message":"The model is overloaded.","status":"UNAVAILABLE"}}`}
	s := geminiCLI.newSession(t, mockmodel.Turn{Error: &overloaded}, geminiCLI.runs(lookForKey), mockmodel.Turn{Text: "Done."})
	run := s.start("--env", ownVariable, "Look around.").Wait().Want(event.Success, "")
	if !run.Warned("Attempt 1 failed") {
		t.Errorf("no warning of the retry\n%s", run)
	}
	wantKeyHidden(t, run)
}
