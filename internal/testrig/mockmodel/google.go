package mockmodel

import (
	"fmt"
	"net/http"
	"strings"
)

// google is Google's generateContent API.
type google struct{}

const googleStream = ":streamGenerateContent"

func (google) serves(r *http.Request) bool {
	return r.Method == http.MethodPost && (strings.HasSuffix(r.URL.Path, googleStream) || strings.HasSuffix(r.URL.Path, ":generateContent"))
}

func (google) errorBody(message string) string {
	return encode(object{"error": object{"code": http.StatusBadRequest, "status": "INVALID_ARGUMENT", "message": message}})
}

func (google) reply(w http.ResponseWriter, r Request, n int, turn Turn) error {
	parts := []object{}
	if turn.Text != "" {
		parts = append(parts, object{"text": turn.Text})
	}
	for _, call := range turn.ToolCalls {
		input, err := call.inputJSON(n)
		if err != nil {
			return err
		}
		function := object{"name": call.Name, "args": input}
		if call.ID != "" {
			function["id"] = call.ID
		}
		parts = append(parts, object{"functionCall": function})
	}
	reply := encode(object{
		"responseId": fmt.Sprintf("resp_%d", n),
		"candidates": []object{{"index": 0, "finishReason": "STOP", "content": object{"role": "model", "parts": parts}}},
		"usageMetadata": object{
			"promptTokenCount":        PromptTokens,
			"cachedContentTokenCount": CacheReadTokens,
			"candidatesTokenCount":    OutputTokens - ReasoningTokens,
			"thoughtsTokenCount":      ReasoningTokens,
			"totalTokenCount":         PromptTokens + OutputTokens,
		},
	})
	if strings.Contains(r.URI, googleStream) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "data: %s\n\n", reply)
		return nil
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprint(w, reply)
	return nil
}
