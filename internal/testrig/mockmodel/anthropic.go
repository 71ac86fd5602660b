package mockmodel

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// anthropic is the Messages API.
type anthropic struct{}

func (anthropic) serves(r *http.Request) bool {
	return r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/v1/messages")
}

func (anthropic) errorBody(message string) string {
	return encode(object{"type": "error", "error": object{"type": "invalid_request_error", "message": message}})
}

// anthropicBlock is one content block: in a plain reply, and as a stream opens and fills it.
type anthropicBlock struct{ whole, start, delta object }

func (anthropic) reply(w http.ResponseWriter, r Request, n int, turn Turn) error {
	var call struct {
		Model  string `json:"model"`
		Stream bool   `json:"stream"`
	}
	if err := json.Unmarshal(r.Body, &call); err != nil {
		return fmt.Errorf("reading the request: %w", err)
	}
	blocks, err := anthropicBlocks(n, turn)
	if err != nil {
		return err
	}
	stop := "end_turn"
	if len(turn.ToolCalls) > 0 {
		stop = "tool_use"
	}
	message := func(content []object, stop any, outputTokens int) object {
		return object{
			"id": fmt.Sprintf("msg_%d", n), "type": "message", "role": "assistant", "model": call.Model,
			"content": content, "stop_reason": stop, "stop_sequence": nil,
			"usage": object{
				"input_tokens":                InputTokens,
				"cache_creation_input_tokens": CacheWriteTokens,
				"cache_read_input_tokens":     CacheReadTokens,
				"output_tokens":               outputTokens,
			},
		}
	}

	if !call.Stream {
		content := []object{}
		for _, b := range blocks {
			content = append(content, b.whole)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, encode(message(content, stop, OutputTokens)))
		return nil
	}

	w.Header().Set("Content-Type", "text/event-stream")
	send := func(kind string, data object) {
		data["type"] = kind
		fmt.Fprintf(w, "event: %s\ndata: %s\n\n", kind, encode(data))
		_ = http.NewResponseController(w).Flush() // fails only when the harness has gone
	}
	// The output count here is a placeholder. The true one comes in message_delta.
	send("message_start", object{"message": message([]object{}, nil, 1)})
	for i, b := range blocks {
		send("content_block_start", object{"index": i, "content_block": b.start})
		send("content_block_delta", object{"index": i, "delta": b.delta})
		send("content_block_stop", object{"index": i})
	}
	send("message_delta", object{
		"delta": object{"stop_reason": stop, "stop_sequence": nil},
		"usage": object{"output_tokens": OutputTokens},
	})
	send("message_stop", object{})
	return nil
}

func anthropicBlocks(n int, turn Turn) ([]anthropicBlock, error) {
	var blocks []anthropicBlock
	if turn.Text != "" {
		blocks = append(blocks, anthropicBlock{
			whole: object{"type": "text", "text": turn.Text},
			start: object{"type": "text", "text": ""},
			delta: object{"type": "text_delta", "text": turn.Text},
		})
	}
	for i, call := range turn.ToolCalls {
		input, err := call.inputJSON(n)
		if err != nil {
			return nil, err
		}
		id := cmp.Or(call.ID, fmt.Sprintf("toolu_%d_%d", n, i+1))
		blocks = append(blocks, anthropicBlock{
			whole: object{"type": "tool_use", "id": id, "name": call.Name, "input": input},
			start: object{"type": "tool_use", "id": id, "name": call.Name, "input": object{}},
			delta: object{"type": "input_json_delta", "partial_json": string(input)},
		})
	}
	return blocks, nil
}
