package mockmodel_test

import (
	"strings"
	"testing"

	"github.com/paddock-run/paddock/internal/testrig/mockmodel"
)

func TestChatCompletions(t *testing.T) {
	const uri = "/v1/chat/completions"
	m := mockmodel.New(
		mockmodel.Turn{ToolCalls: []mockmodel.ToolCall{{Name: "bash", Input: map[string]any{"command": "ls"}}}},
		mockmodel.Turn{Text: "Streamed."}, mockmodel.Turn{Text: "Plain."},
	)
	chunks := strings.Split(post(m, uri, `{"stream":true,"stream_options":{"include_usage":true}}`).Body.String(), "data: ")[1:]
	if len(chunks) != 4 || chunks[3] != "[DONE]\n\n" {
		t.Fatalf("chunks %q", chunks)
	}
	wantFields(t, chunks[0], map[string]string{"choices.0.delta.tool_calls.0.function.arguments": `{"command":"ls"}`})
	wantFields(t, chunks[1], map[string]string{"choices.0.finish_reason": "tool_calls"})
	wantFields(t, chunks[2], map[string]string{
		"usage.prompt_tokens": "150", "usage.prompt_tokens_details.cached_tokens": "30", "usage.completion_tokens": "50",
	})

	if body := post(m, uri, `{"stream":true}`).Body.String(); !strings.Contains(body, "Streamed.") || strings.Contains(body, "prompt_tokens") {
		t.Errorf("a stream that asked for no usage: %s", body)
	}
	wantFields(t, post(m, uri, `{}`).Body.String(), map[string]string{
		"choices.0.message.content": "Plain.", "choices.0.finish_reason": "stop", "usage.total_tokens": "200",
	})
}
