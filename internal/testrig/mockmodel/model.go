// Package mockmodel is a scripted language model, for testing real harnesses.
//
// A [Model] is an http.Handler that answers each model call with the next
// [Turn] of its script. The script knows no provider: each wire format is one
// file, and one entry in wires.
package mockmodel

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"sync"
)

// The token counts that every reply reports. Input leaves out both cache counts.
const (
	InputTokens      = 100
	CacheWriteTokens = 20
	CacheReadTokens  = 30
	OutputTokens     = 50

	// PromptTokens is the input for a provider that counts the cache in.
	PromptTokens = InputTokens + CacheWriteTokens + CacheReadTokens
	// ReasoningTokens is the part of the output that is reasoning, for a provider that tells.
	ReasoningTokens = 10
)

const maxRequestBytes = 64 << 20

// Turn is the answer to one model call: a hang, an error, or else text
// followed by tool calls.
type Turn struct {
	Text      string
	ToolCalls []ToolCall
	Error     *HTTPError
	Hang      bool // send nothing until the request is cancelled
}

// ToolCall asks the harness to use a tool.
type ToolCall struct {
	ID    string // made up when empty
	Name  string
	Input map[string]any
	// Namespace is the group that the tool is in. Only the Responses API has them.
	Namespace string
}

// inputJSON is the call's input, never null. n is its turn, for the error.
func (c ToolCall) inputJSON(n int) (json.RawMessage, error) {
	if c.Input == nil {
		c.Input = object{}
	}
	input, err := json.Marshal(c.Input)
	if err != nil {
		return nil, fmt.Errorf("the input of %s in turn %d: %w", c.Name, n, err)
	}
	return input, nil
}

// HTTPError is a refusal, sent as given. Its content type defaults to JSON.
type HTTPError struct {
	Status int
	Header http.Header
	Body   string
}

// Request is a request that the model received.
type Request struct {
	Method string
	URI    string // path and query
	Header http.Header
	Body   []byte
}

// wire is one provider's protocol.
type wire interface {
	// serves reports whether r is a model call in this protocol.
	serves(r *http.Request) bool
	// reply writes turn, the nth of the script counting from 1.
	reply(w http.ResponseWriter, r Request, n int, turn Turn) error
	errorBody(message string) string
}

var wires = []wire{anthropic{}, responses{}, google{}, chat{}}

// Model plays a script. It is safe for concurrent use.
type Model struct {
	script   []Turn
	hanging  chan struct{}
	hangOnce sync.Once

	mu       sync.Mutex
	calls    int
	requests []Request
}

// New returns a model that plays script once. Later calls get status 400,
// which harnesses do not retry.
func New(script ...Turn) *Model {
	return &Model{script: slices.Clone(script), hanging: make(chan struct{})}
}

// Requests returns every request so far in order, model call or not.
func (m *Model) Requests() []Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

// Hanging returns a channel that is closed when a call first reaches a turn that hangs.
func (m *Model) Hanging() <-chan struct{} { return m.hanging }

// ServeHTTP records the request and plays the next turn. Anything but a model
// call gets status 404 and uses no turn.
func (m *Model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	req := Request{Method: r.Method, URI: r.URL.RequestURI(), Header: r.Header.Clone(), Body: body}
	i := slices.IndexFunc(wires, func(p wire) bool { return p.serves(r) })

	m.mu.Lock()
	m.requests = append(m.requests, req)
	if i >= 0 {
		m.calls++
	}
	n := m.calls
	m.mu.Unlock()

	if i < 0 {
		http.NotFound(w, r)
		return
	}
	if err := m.play(w, r, wires[i], req, n); err != nil {
		refuse(w, HTTPError{Status: http.StatusBadRequest, Body: wires[i].errorBody("mockmodel: " + err.Error())})
	}
}

// play returns an error only if it wrote nothing.
func (m *Model) play(w http.ResponseWriter, r *http.Request, p wire, req Request, n int) error {
	if n > len(m.script) {
		return fmt.Errorf("call %d is past the end of the script", n)
	}
	switch turn := m.script[n-1]; {
	case turn.Hang:
		m.hangOnce.Do(func() { close(m.hanging) })
		<-r.Context().Done()
	case turn.Error != nil:
		refuse(w, *turn.Error)
	default:
		return p.reply(w, req, n, turn)
	}
	return nil
}

func refuse(w http.ResponseWriter, e HTTPError) {
	w.Header().Set("Content-Type", "application/json")
	maps.Copy(w.Header(), e.Header.Clone())
	w.WriteHeader(e.Status)
	fmt.Fprint(w, e.Body)
}

type object = map[string]any

// encode is for objects built here, which hold nothing that JSON cannot.
func encode(o object) string {
	data, err := json.Marshal(o)
	if err != nil {
		panic(err)
	}
	return string(data)
}
