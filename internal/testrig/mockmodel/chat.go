package mockmodel

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// chat is OpenAI's Chat Completions API.
type chat struct{}

func (chat) serves(r *http.Request) bool {
	return r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/chat/completions")
}

func (chat) errorBody(message string) string {
	return encode(object{"error": object{"type": "invalid_request_error", "message": message}})
}

func (chat) reply(w http.ResponseWriter, r Request, n int, turn Turn) error {
	var call struct {
		Model   string `json:"model"`
		Stream  bool   `json:"stream"`
		Options struct {
			IncludeUsage bool `json:"include_usage"`
		} `json:"stream_options"`
	}
	if err := json.Unmarshal(r.Body, &call); err != nil {
		return fmt.Errorf("reading the request: %w", err)
	}
	message, err := chatMessage(n, turn)
	if err != nil {
		return err
	}
	finish := "stop"
	if len(turn.ToolCalls) > 0 {
		finish = "tool_calls"
	}
	// The prompt's count includes the cache, and a write to it is not told apart.
	const promptTokens = InputTokens + CacheWriteTokens + CacheReadTokens
	usage := object{
		"prompt_tokens": promptTokens, "completion_tokens": OutputTokens, "total_tokens": promptTokens + OutputTokens,
		"prompt_tokens_details": object{"cached_tokens": CacheReadTokens},
	}
	completion := func(kind string, choices []object, usage object) string {
		return encode(object{
			"id": fmt.Sprintf("chatcmpl-%d", n), "object": kind, "created": 1, "model": call.Model, "choices": choices, "usage": usage,
		})
	}

	if !call.Stream {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, completion("chat.completion", []object{{"index": 0, "message": message, "finish_reason": finish}}, usage))
		return nil
	}

	w.Header().Set("Content-Type", "text/event-stream")
	send := func(choices []object, usage object) {
		fmt.Fprintf(w, "data: %s\n\n", completion("chat.completion.chunk", choices, usage))
	}
	send([]object{{"index": 0, "delta": message, "finish_reason": nil}}, nil)
	send([]object{{"index": 0, "delta": object{}, "finish_reason": finish}}, nil)
	if call.Options.IncludeUsage {
		send([]object{}, usage)
	}
	fmt.Fprint(w, "data: [DONE]\n\n")
	return nil
}

func chatMessage(n int, turn Turn) (object, error) {
	message := object{"role": "assistant", "content": turn.Text}
	var calls []object
	for i, call := range turn.ToolCalls {
		if call.Input == nil {
			call.Input = object{}
		}
		arguments, err := json.Marshal(call.Input)
		if err != nil {
			return nil, fmt.Errorf("the input of %s in turn %d: %w", call.Name, n, err)
		}
		calls = append(calls, object{
			"index": i, "id": cmp.Or(call.ID, fmt.Sprintf("call_%d_%d", n, i+1)), "type": "function",
			"function": object{"name": call.Name, "arguments": string(arguments)},
		})
	}
	if calls != nil {
		message["tool_calls"] = calls
	}
	return message, nil
}
