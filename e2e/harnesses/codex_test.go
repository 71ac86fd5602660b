package harnesses_test

import (
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig/mockmodel"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

var codex = harness{
	id: "codex", keyVariable: "OPENAI_API_KEY", basePath: "/v1",
	uri: "/v1/responses", keyHeader: "Authorization",
	headers: []string{"session-id", "thread-id", "x-codex-turn-metadata", "x-openai-internal-codex-responses-lite"},
	shell: func(command string) mockmodel.ToolCall {
		return mockmodel.ToolCall{Name: "exec_command", Input: map[string]any{"cmd": command}}
	},
	unauthorized: mockmodel.HTTPError{
		Status: 401, Body: `{"error":{"message":"Incorrect API key provided.","type":"invalid_request_error","param":null,"code":"invalid_api_key"}}`,
	},
	outOfQuota: mockmodel.HTTPError{
		Status: 429, Body: `{"error":{"message":"You exceeded your current quota.","type":"insufficient_quota","param":null,"code":"insufficient_quota"}}`,
	},
}

func TestCodex(t *testing.T) { codex.test(t) }

// lookForKey lists the variables and the home's files that hold the key, and
// the user's own variable. The bracket keeps it from matching its own transcript.
const (
	ownVariable = "SERVICE_TOKEN=mine"
	lookForKey  = `env | grep -e 'sk-[f]ake' -e SERVICE_TOKEN > found.txt; grep -rl 'sk-[f]ake' "$HOME" >> found.txt; true`
)

func wantKeyHidden(t *testing.T, run *world.Run) {
	t.Helper()
	if diff := run.Diff(); !strings.HasSuffix(strings.TrimSpace(diff), "@@ -0,0 +1 @@\n+"+ownVariable) {
		t.Errorf("a tool command should find the user's variable and not the key:\n%s", diff)
	}
}

func TestCodexHidesTheKey(t *testing.T) {
	s := codex.newSession(t, codex.runs(lookForKey), mockmodel.Turn{Text: "Done."})
	wantKeyHidden(t, s.startWithKey("--env", ownVariable, "Look around.").Wait().Want(event.Success, ""))
}
