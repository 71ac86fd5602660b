package mockmodel_test

import (
	"strings"
	"testing"

	"github.com/paddock-run/paddock/internal/testrig/mockmodel"
)

var textThenCall = mockmodel.Turn{Text: "hi", ToolCalls: []mockmodel.ToolCall{{Name: "sh", Input: map[string]any{"cmd": "ls"}}}}

// dataArray gathers the payloads of an event stream into a JSON array.
func dataArray(stream string) string {
	var data []string
	for line := range strings.Lines(stream) {
		if payload, ok := strings.CutPrefix(line, "data: "); ok {
			data = append(data, payload)
		}
	}
	return "[" + strings.Join(data, ",") + "]"
}

func TestResponsesWire(t *testing.T) {
	m := mockmodel.New(textThenCall, textThenCall)
	wantFields(t, dataArray(post(m, "/v1/responses", `{"stream":true}`).Body.String()), map[string]string{
		"0.type":                         "response.created",
		"1.item.content":                 "[]",
		"3.delta":                        "hi",
		"6.item.content.0.text":          "hi",
		"10.item.arguments":              `{"cmd":"ls"}`,
		"11.type":                        "response.completed",
		"11.response.usage.input_tokens": "150",
	})
	wantFields(t, post(m, "/v1/responses", `{}`).Body.String(), map[string]string{
		"output.1.call_id":                         "call_2_1",
		"usage.input_tokens_details.cached_tokens": "30",
		"usage.output_tokens":                      "50",
	})
}

func TestGeminiWire(t *testing.T) {
	m := mockmodel.New(textThenCall, textThenCall)
	wantFields(t, dataArray(post(m, "/v1beta/models/m:streamGenerateContent?alt=sse", `{}`).Body.String()), map[string]string{
		"0.candidates.0.content.parts.0.text":                  "hi",
		"0.candidates.0.content.parts.1.functionCall.args.cmd": "ls",
	})
	wantFields(t, post(m, "/v1beta/models/m:generateContent", `{}`).Body.String(), map[string]string{
		"usageMetadata.promptTokenCount":     "150",
		"usageMetadata.candidatesTokenCount": "40",
		"usageMetadata.totalTokenCount":      "200",
	})
}
