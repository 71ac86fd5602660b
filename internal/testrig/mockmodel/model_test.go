package mockmodel_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/paddock-run/paddock/internal/testrig/mockmodel"
)

func post(m *mockmodel.Model, uri, body string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(http.MethodPost, uri, strings.NewReader(body))
	r.Header.Set("X-Api-Key", "fake")
	w := httptest.NewRecorder()
	m.ServeHTTP(w, r)
	return w
}

func wantFields(t *testing.T, doc string, want map[string]string) {
	t.Helper()
	for path, value := range want {
		if got := gjson.Get(doc, path).String(); got != value {
			t.Errorf("%s = %q, want %q", path, got, value)
		}
	}
}

func TestStreamedReply(t *testing.T) {
	m := mockmodel.New(mockmodel.Turn{
		Text:      "two\n\nlines",
		ToolCalls: []mockmodel.ToolCall{{Name: "Bash", Input: map[string]any{"command": "ls"}}},
	})
	w := post(m, "/v1/messages?beta=true", `{"model":"m","stream":true}`)

	var kinds, data []string
	for event := range strings.SplitSeq(strings.TrimSuffix(w.Body.String(), "\n\n"), "\n\n") {
		kind, payload, _ := strings.Cut(strings.TrimPrefix(event, "event: "), "\ndata: ")
		wantFields(t, payload, map[string]string{"type": kind})
		kinds, data = append(kinds, kind), append(data, payload)
	}
	block := []string{"content_block_start", "content_block_delta", "content_block_stop"}
	want := slices.Concat([]string{"message_start"}, block, block, []string{"message_delta", "message_stop"})
	if !slices.Equal(kinds, want) {
		t.Fatalf("events = %v, want %v", kinds, want)
	}
	wantFields(t, "["+strings.Join(data, ",")+"]", map[string]string{
		"0.message.model":                             "m",
		"0.message.usage.input_tokens":                "100",
		"0.message.usage.cache_creation_input_tokens": "20",
		"0.message.usage.cache_read_input_tokens":     "30",
		"2.delta.text":                                "two\n\nlines",
		"4.index":                                     "1",
		"4.content_block.name":                        "Bash",
		"5.delta.partial_json":                        `{"command":"ls"}`,
		"7.delta.stop_reason":                         "tool_use",
		"7.usage.output_tokens":                       "50",
	})
}

func TestScriptPlaysInOrderAndEnds(t *testing.T) {
	m := mockmodel.New(
		mockmodel.Turn{Error: &mockmodel.HTTPError{Status: 429, Header: http.Header{"Retry-After": {"2"}}, Body: "slow"}},
		mockmodel.Turn{Text: "done"},
	)
	if w := post(m, "/v1/messages/count_tokens", "{}"); w.Code != http.StatusNotFound {
		t.Errorf("another path got %d", w.Code)
	}
	if w := post(m, "/v1/messages", "{}"); w.Code != 429 || w.Header().Get("Retry-After") != "2" || w.Body.String() != "slow" {
		t.Errorf("the error turn gave %d %v %q", w.Code, w.Header(), w.Body)
	}
	wantFields(t, post(m, "/v1/messages?beta=true", `{"model":"m"}`).Body.String(), map[string]string{
		"content.0.text": "done", "stop_reason": "end_turn", "usage.output_tokens": "50",
	})
	if w := post(m, "/v1/messages", "{}"); w.Code != http.StatusBadRequest || !strings.Contains(w.Body.String(), "past the end") {
		t.Errorf("after the script: %d %s", w.Code, w.Body)
	}

	requests := m.Requests()
	if len(requests) != 4 {
		t.Fatalf("recorded %d requests, want 4", len(requests))
	}
	if r := requests[2]; r.URI != "/v1/messages?beta=true" || r.Header.Get("X-Api-Key") != "fake" || string(r.Body) != `{"model":"m"}` {
		t.Errorf("recorded %+v", r)
	}
}

func TestHangEndsWithTheRequest(t *testing.T) {
	m := mockmodel.New(mockmodel.Turn{Hang: true})
	server := httptest.NewServer(m)
	defer server.Close() // waits for the handler

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, server.URL+"/v1/messages", strings.NewReader("{}"))
	if err != nil {
		t.Fatal(err)
	}
	done := make(chan error, 1)
	go func() {
		resp, err := server.Client().Do(req)
		if err == nil {
			resp.Body.Close()
		}
		done <- err
	}()
	select {
	case <-m.Hanging():
	case err := <-done:
		t.Fatalf("the call returned without hanging: %v", err)
	}
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Errorf("the call ended with %v, want it cancelled", err)
	}
}
