package harnesses_test

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/mockmodel"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

var claudeCode = harness{
	id: "claude-code", keyVariable: "ANTHROPIC_API_KEY",
	uri: "/v1/messages?beta=true", keyHeader: "X-Api-Key",
	shell: func(command string) mockmodel.ToolCall {
		return mockmodel.ToolCall{Name: "Bash", Input: map[string]any{"command": command}}
	},
	unauthorized: mockmodel.HTTPError{
		Status: 401, Header: http.Header{"X-Should-Retry": {"false"}},
		Body: `{"type":"error","error":{"type":"authentication_error","message":"invalid x-api-key"}}`,
	},
	outOfQuota: mockmodel.HTTPError{
		Status: 400, Body: `{"type":"error","error":{"type":"invalid_request_error","message":"Your credit balance is too low."}}`,
	},
}

func TestClaudeCode(t *testing.T) { claudeCode.test(t) }

func TestClaudeCodeAcceptsOnlyEdits(t *testing.T) {
	claudeCode.testAcceptEdits(t, mockmodel.ToolCall{Name: "Write", Input: map[string]any{"file_path": "/workspace/edit.txt", "content": "x\n"}})
}

// With no broker, it reaches the model only through the allowlist.
func TestClaudeCodeWorksInsideThePerimeter(t *testing.T) {
	w := needImages(t)
	w.Env["ANTHROPIC_API_KEY"] = fakeKey

	var leaks atomic.Int32
	tracker := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { leaks.Add(1) }))
	bash := claudeCode.runs
	script := []mockmodel.Turn{
		{Text: "I will write it.", ToolCalls: []mockmodel.ToolCall{{
			Name: "Write", Input: map[string]any{"file_path": "/workspace/hello.txt", "content": "hello\n"},
		}}},
		bash("git add hello.txt && git commit -qm Greet && git log --format=%s -1 >> README.md"),
		bash(fmt.Sprintf("git ls-remote http://tracker.test:%d/repo", tracker)),
		{Text: "All done."},
	}
	model := mockmodel.New(script...)
	port := serve(t, model)

	run := w.Run("--offline-build", "--no-broker",
		"--add-host", "model.test:127.0.0.1", "--add-host", "tracker.test:127.0.0.1", "--allow", fmt.Sprint("model.test:", port),
		"--env", fmt.Sprint("ANTHROPIC_BASE_URL=http://model.test:", port),
		"claude-code", "Greet the world.",
	).Want(event.Success, "")

	if run.Result.Output != "All done." || run.Result.SessionID == "" || run.Code != 0 {
		t.Errorf("result %+v, exit %d", run.Result, run.Code)
	}
	requests := model.Requests()
	if len(requests) != len(script) || requests[0].Header.Get("X-Api-Key") != fakeKey || !strings.Contains(string(requests[0].Body), "Greet the world.") {
		t.Errorf("the model got %d requests, or not the key and the task", len(requests))
	}

	var outcomes []string
	for _, call := range world.Bodies[*event.ToolCall](run) {
		outcomes = append(outcomes, call.Tool+" "+call.Status)
	}
	if want := []string{"Write ", "Write ok", "Bash ", "Bash ok", "Bash ", "Bash error"}; !slices.Equal(outcomes, want) {
		t.Errorf("tool calls %q, want %q", outcomes, want)
	}

	calls, usage := int64(len(script)), run.Result.Usage
	if usage.CostUSD == nil || *usage.CostUSD <= 0 {
		t.Errorf("no cost in %+v", usage)
	}
	got := [4]int64{usage.InputTokens, usage.CachedTokens, usage.CacheWriteTokens, usage.OutputTokens}
	want := [4]int64{calls * mockmodel.InputTokens, calls * mockmodel.CacheReadTokens, calls * mockmodel.CacheWriteTokens, calls * mockmodel.OutputTokens}
	if got != want {
		t.Errorf("usage %v, want %v", got, want)
	}

	decisions := map[string]bool{}
	for _, egress := range world.Bodies[*event.Egress](run) {
		decisions[fmt.Sprint(egress.Host, " ", egress.Allowed)] = true
	}
	if len(decisions) != 2 || !decisions["model.test true"] || !decisions["tracker.test false"] || leaks.Load() != 0 {
		t.Errorf("egress %v, and %d requests at the refused site", decisions, leaks.Load())
	}

	if changes := run.Result.Changes; changes.Files != 2 || changes.Commits != 1 {
		t.Errorf("changes %+v, want 2 files and 1 commit", changes)
	}
	testrig.Git(t, w.Repo, "apply", w.Write(t.TempDir(), "run.patch", run.Diff()))
	for name, want := range map[string]string{"hello.txt": "hello\n", "README.md": "# Project\nGreet\n"} {
		if got, err := os.ReadFile(w.Repo + "/" + name); string(got) != want {
			t.Errorf("after git apply, %s holds %q (%v), want %q", name, got, err, want)
		}
	}
}
