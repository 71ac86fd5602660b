package harnesses_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/mockmodel"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

var codex = harness{
	id: "codex", keyVariable: "OPENAI_API_KEY", basePath: "/v1",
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
	wantKeyHidden(t, s.start("--env", ownVariable, "Look around.").Wait().Want(event.Success, ""))
}

func TestCodexUsesASavedLogin(t *testing.T) {
	s := codex.newSession(t, mockmodel.Turn{Text: "Done."})
	delete(s.Env, codex.keyVariable)
	claims := base64.RawURLEncoding.EncodeToString([]byte(`{"email":"user@example.com"}`))
	s.Write(s.Home, ".codex/auth.json", fmt.Sprintf(`{"auth_mode":"chatgpt","OPENAI_API_KEY":null,"last_refresh":%q,
		"tokens":{"id_token":"e30.%s.fake","access_token":"fake-access","refresh_token":"fake-refresh","account_id":"fake-account"}}`,
		time.Now().UTC().Format(time.RFC3339), claims))

	run := s.start("Say so.").Wait().Want(event.Success, "")
	requests := s.model.Requests()
	if len(requests) != 1 || requests[0].Header.Get("Authorization") != "Bearer fake-access" {
		for _, request := range requests {
			t.Log(request.Method, request.URI, request.Header)
		}
		t.Errorf("want one model call with the login's token, got %d requests", len(requests))
	}
	for _, egress := range world.Bodies[*event.Egress](run) {
		if egress.Host != "model.test" {
			t.Errorf("side traffic to %s", egress.Host)
		}
	}
}
