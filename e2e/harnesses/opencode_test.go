package harnesses_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/mockmodel"
)

var openCode = harness{
	id: "opencode", keyVariable: "ANTHROPIC_API_KEY", basePath: "/v1",
	uri: "/v1/messages", keyHeader: "X-Api-Key",
	shell: func(command string) mockmodel.ToolCall {
		return mockmodel.ToolCall{Name: "bash", Input: map[string]any{"command": command}}
	},
	unauthorized: claudeCode.unauthorized,
	outOfQuota:   claudeCode.outOfQuota,
}

var rateLimited = mockmodel.HTTPError{
	Status: 429, Header: http.Header{"Retry-After": {"1"}},
	Body: `{"type":"error","error":{"type":"rate_limit_error","message":"Rate limit reached."}}`,
}

func TestOpenCode(t *testing.T) { openCode.test(t) }

func TestOpenCodeOnOpenAI(t *testing.T) { openCode.testOnOpenAI(t, "/v1/responses") }

func TestOpenCodeAcceptsOnlyEdits(t *testing.T) {
	openCode.testAcceptEdits(t, mockmodel.ToolCall{Name: "write", Input: map[string]any{"filePath": "/workspace/edit.txt", "content": "x\n"}})
}

// OpenCode adds $schema and .gitignore where they are missing. The docs say to commit both.
func TestOpenCodeLeavesACompleteConfigurationAlone(t *testing.T) {
	s := openCode.newSession(t, openCode.runs("echo x > work.txt"), mockmodel.Turn{Text: "Done."})
	s.Write(s.Repo, ".opencode/opencode.json", `{"$schema": "https://opencode.ai/config.json"}`)
	s.Write(s.Repo, ".opencode/.gitignore", "node_modules\n")
	testrig.Git(t, s.Repo, "add", ".")
	testrig.Git(t, s.Repo, "commit", "-m", "Configure OpenCode")
	run := s.start("Work.").Wait().Want(event.Success, "")
	if diff := run.Diff(); run.Result.Changes.Files != 1 || !strings.Contains(diff, "+++ b/work.txt") {
		t.Errorf("the diff:\n%s", diff)
	}
}

// testOnOpenAI has both providers' keys at hand, and a first call that is retried.
func (h harness) testOnOpenAI(t *testing.T, uri string, flags ...string) {
	const otherKey = "sk-ant-fake-fedcba9876543210"
	h.keyVariable, h.basePath, h.flags = "OPENAI_API_KEY", "/v1", slices.Concat(flags, []string{"--config", "provider=openai"})
	s := h.newSession(t, mockmodel.Turn{Error: &rateLimited}, h.runs("compgen -e > variables.txt"), mockmodel.Turn{Text: "Done."})
	s.Env["ANTHROPIC_API_KEY"] = otherKey
	run := s.start("Work.").Wait().Want(event.Success, "")
	checkTask(t, run, "Done.")
	if !run.Warned("ate limit") && !run.Warned("rate_limit") {
		t.Errorf("no warning of the retry\n%s", run)
	}
	s.wantOnlyCalls(t, uri, "Authorization")
	for _, request := range s.model.Requests() {
		if strings.Contains(fmt.Sprint(request.Header), otherKey) {
			t.Errorf("the other provider's key is in %v", request.Header)
		}
	}
	if diff := run.Diff(); !strings.Contains(diff, "+PATH\n") || strings.Contains(diff, "ANTHROPIC_API_KEY") {
		t.Errorf("the agent's environment:\n%s", diff)
	}
}

// testAcceptEdits checks the mode that a run on the host gets. edit writes edit.txt.
func (h harness) testAcceptEdits(t *testing.T, edit mockmodel.ToolCall) {
	h.flags = slices.Concat(h.flags, []string{"--config", "permission_mode=acceptEdits"})
	s := h.newSession(t, h.runs("git init -q nested && touch shell.txt"), mockmodel.Turn{ToolCalls: []mockmodel.ToolCall{edit}}, mockmodel.Turn{Text: "Done."})
	run := s.start("Work.").Wait().Want(event.Success, "")
	if diff := run.Diff(); run.Result.Changes.Files != 1 || !strings.Contains(diff, "+++ b/edit.txt") {
		t.Errorf("the diff:\n%s", diff)
	}
}
