package mockmodel

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"time"
)

// responses is OpenAI's Responses API, over plain HTTP.
type responses struct{}

func (responses) serves(r *http.Request) bool {
	return r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/responses")
}

func (responses) errorBody(message string) string {
	return encode(object{"error": object{"type": "invalid_request_error", "message": message, "param": nil, "code": nil}})
}

func (responses) reply(w http.ResponseWriter, r Request, n int, turn Turn) error {
	var call struct {
		Model  string `json:"model"`
		Stream bool   `json:"stream"`
	}
	if err := json.Unmarshal(r.Body, &call); err != nil {
		return fmt.Errorf("reading the request: %w", err)
	}
	items, err := responsesItems(n, turn)
	if err != nil {
		return err
	}
	response := object{
		"id": fmt.Sprintf("resp_%d", n), "object": "response", "created_at": time.Now().Unix(),
		"model": call.Model, "status": "completed", "output": items,
		"usage": object{
			"input_tokens":          PromptTokens,
			"input_tokens_details":  object{"cached_tokens": CacheReadTokens},
			"output_tokens":         OutputTokens,
			"output_tokens_details": object{"reasoning_tokens": ReasoningTokens},
			"total_tokens":          PromptTokens + OutputTokens,
		},
	}
	if call.Stream {
		streamResponse(w, response, items)
		return nil
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprint(w, encode(response))
	return nil
}

func streamResponse(w http.ResponseWriter, response object, items []object) {
	w.Header().Set("Content-Type", "text/event-stream")
	sequence := 0
	send := func(kind string, data object) {
		kind = "response." + kind
		fmt.Fprintf(w, "event: %s\ndata: %s\n\n", kind, encode(overlay(data, object{"type": kind, "sequence_number": sequence})))
		_ = http.NewResponseController(w).Flush() // fails only when the harness has gone
		sequence++
	}
	send("created", object{"response": overlay(response, object{"status": "in_progress", "output": []object{}, "usage": nil})})
	for i, item := range items {
		at := object{"output_index": i, "item_id": item["id"]}
		opened := overlay(item, object{"status": "in_progress"})
		if content, ok := item["content"].([]object); ok {
			part := content[0]
			at["content_index"], opened["content"] = 0, []object{}
			send("output_item.added", object{"output_index": i, "item": opened})
			send("content_part.added", overlay(at, object{"part": overlay(part, object{"text": ""})}))
			send("output_text.delta", overlay(at, object{"delta": part["text"]}))
			send("output_text.done", overlay(at, object{"text": part["text"]}))
			send("content_part.done", overlay(at, object{"part": part}))
		} else {
			opened["arguments"] = ""
			send("output_item.added", object{"output_index": i, "item": opened})
			send("function_call_arguments.delta", overlay(at, object{"delta": item["arguments"]}))
			send("function_call_arguments.done", overlay(at, object{"arguments": item["arguments"]}))
		}
		send("output_item.done", object{"output_index": i, "item": item})
	}
	send("completed", object{"response": response})
}

func responsesItems(n int, turn Turn) ([]object, error) {
	items := []object{}
	if turn.Text != "" {
		items = append(items, object{
			"type": "message", "id": fmt.Sprintf("msg_%d", n), "status": "completed", "role": "assistant",
			"content": []object{{"type": "output_text", "text": turn.Text, "annotations": []object{}}},
		})
	}
	for i, call := range turn.ToolCalls {
		input, err := call.inputJSON(n)
		if err != nil {
			return nil, err
		}
		items = append(items, object{
			"type": "function_call", "id": fmt.Sprintf("fc_%d_%d", n, i+1), "status": "completed",
			"call_id": cmp.Or(call.ID, fmt.Sprintf("call_%d_%d", n, i+1)), "name": call.Name, "arguments": string(input),
		})
		if call.Namespace != "" {
			items[len(items)-1]["namespace"] = call.Namespace
		}
	}
	return items, nil
}

// overlay returns a copy of base with the fields of top.
func overlay(base, top object) object {
	merged := maps.Clone(base)
	maps.Copy(merged, top)
	return merged
}
