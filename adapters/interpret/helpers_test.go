package interpret_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/paddock-run/paddock/adapters/interpret"
	"github.com/paddock-run/paddock/engine/event"
)

// parse reads an adapter's spec, alone or inside a whole adapter.
func parse(t testing.TB, source string) interpret.Spec {
	t.Helper()
	var doc struct {
		Spec      yaml.Node
		Rules     []interpret.Rule `yaml:"event_map"`
		Artifacts struct{ Profile string }
		Stream    struct {
			RetainRaw bool `yaml:"retain_raw"`
		}
		Report struct {
			Rules []interpret.Rule `yaml:"event_map"`
		}
		Rest map[string]yaml.Node `yaml:",inline"`
	}
	must(t, yaml.Unmarshal([]byte(source), &doc))
	if whole := doc.Spec; !whole.IsZero() {
		must(t, whole.Decode(&doc))
	}
	tables := map[string]map[string]string{}
	for name, node := range doc.Rest {
		if strings.HasSuffix(name, "_map") {
			var table map[string]string
			must(t, node.Decode(&table))
			tables[name] = table
		}
	}
	return interpret.Spec{
		Rules: doc.Rules, ReportRules: doc.Report.Rules, Tables: tables,
		RetainRaw: doc.Stream.RetainRaw, Profile: doc.Artifacts.Profile,
	}
}

func compile(t testing.TB, source string) *interpret.Program {
	t.Helper()
	p, err := interpret.Compile(parse(t, source))
	must(t, err)
	return p
}

// recording is an interpreter and what it has emitted.
type recording struct {
	*interpret.Interpreter
	bodies []event.Body
	lines  []string // "source type {fields}"
}

func record(p *interpret.Program, carried interpret.Carry) *recording {
	r := new(recording)
	r.Interpreter = p.New(interpret.Options{Carried: carried, Emit: func(source event.Source, body event.Body) {
		r.bodies = append(r.bodies, body)
		r.lines = append(r.lines, fmt.Sprint(source, " ", body.Type(), " ", toJSON(body)))
	}})
	return r
}

func (r *recording) feed(t testing.TB, pieces ...string) *recording {
	t.Helper()
	for _, piece := range pieces {
		n, err := r.Write([]byte(piece))
		must(t, err)
		same(t, "bytes written", n, len(piece))
	}
	must(t, r.Close())
	return r
}

func run(t testing.TB, spec string, lines ...string) *recording {
	t.Helper()
	return record(compile(t, spec), interpret.Carry{}).feed(t, strings.Join(lines, "\n"))
}

func (r *recording) want(t testing.TB, lines ...string) {
	t.Helper()
	same(t, "events", strings.Join(r.lines, "\n"), strings.Join(lines, "\n"))
}

func counts(u event.Usage) [5]int64 {
	return [5]int64{u.InputTokens, u.CachedTokens, u.CacheWriteTokens, u.OutputTokens, u.ReasoningTokens}
}

func toJSON(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(data)
}

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %.2000s\nwant %.2000s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// chat uses most of the language, on short lines.
const chat = `
event_map:
  - set: {session_id: $.session, retry_at: $.resets}
    emit:
      - {event: message, with: {text: $.say}}
      - {event: message, with: {text: $.delta, delta: true}}
      - {event: message, with: {text: $.user, role: user}}
      - {when: {t: call}, event: tool_call, with: {tool: $.name, id: $.id, input_summary: $.input}}
      - {when: {t: outcome}, event: tool_call, with: {id: $.id, status: $.status}}
      - {when: {t: file}, event: artifact, with: {path: $.path}}
      - {when: {t: usage}, event: usage, with: {input_tokens: $.in, cost_usd: $.usd, running_total: $.scope}}
      - when: {t: end}
        event: result
        with: {status: $.status, output: $.out, last_message: true, reason: $.reason, detail: $.error,
               retryable: $.retryable, retry_after: $.after, cost_usd: $.usd}
  - for_each: $.models
    emit: [{event: usage, with: {input_tokens: $.in, running_total: session}}]
`
