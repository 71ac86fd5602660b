package interpret_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/adapters/interpret"
)

func explaining(t *testing.T, spec string, lines ...string) *interpret.Interpreter {
	t.Helper()
	in := compile(t, spec).New(interpret.Options{Explain: true})
	(&recording{Interpreter: in}).feed(t, strings.Join(lines, "\n"))
	return in
}

func TestExplanationListsWhatTheRulesLeftOut(t *testing.T) {
	in := explaining(t, `
event_map:
  - when: {t: say}
    for_each: $.parts
    emit:
      - {when: {k: text}, event: message, with: {text: {first: [$.text, $.body]}}}
      - {when: {k: call}, event: tool_call, with: {tool: $.name}}
  - when: {t: end}
    emit: [{event: result, with: {status: success}}]
`,
		`banner`, ``, `{"t":"ping","n":1}`, `{"t":"say","parts":[{"k":"text","body":"a"}]}`, `{"n":2,"t":"ping"}`,
		`{"t":"say","parts":[{"k":"text"}]}`, `{"t":"say"}`, `[1]`)
	same(t, "explanation", in.Explanation(), `Lines that no rule matched:
  2, first on line 3: {t: "ping", n}
Lines that are not JSON objects:
  2, first on line 1: banner
Paths that missed:
  1 of 1, first on line 6: $.text at spec.event_map[0].emit[0].with.text.first[0]
  1 of 1, first on line 6: $.body at spec.event_map[0].emit[0].with.text.first[1]
  1 of 3, first on line 7: $.parts at spec.event_map[0].for_each
Rules that never fired:
  spec.event_map[0].emit[1], when {k: "call"}
  spec.event_map[1], when {t: "end"}
`)
}

func TestARuleForEveryLineHidesNoneFromTheExplanation(t *testing.T) {
	in := explaining(t, `
event_map:
  - set: {session_id: $.s}
    emit: [{when: {t: say}, event: message, with: {text: hello}}]
`, `{"s":"a","t":"say"}`, `{"s":"a","t":"new"}`)
	same(t, "explanation", in.Explanation(), "Lines that no rule matched:\n  1, first on line 2: {t: \"new\", s}\n")
}

func TestExplanationCoversAReportOnceItIsRead(t *testing.T) {
	in := explaining(t, `
event_map: [{emit: [{event: raw}]}]
report:
  event_map:
    - emit: [{event: usage, with: {input_tokens: $.in, output_tokens: $.out}}]
    - {when: {v: 2}, emit: [{event: usage, with: {cost_usd: $.usd}}]}
`, `{}`)
	same(t, "before the report", in.Explanation(), "Every line matched a rule, every path was found and every rule fired.\n")
	must(t, in.Report([]byte("{\n\"in\": 1\n}\n")))
	same(t, "after it", in.Explanation(), `Paths that missed:
  1 of 1, in the report: $.out at spec.report.event_map[0].emit[0].with.output_tokens
Rules that never fired:
  spec.report.event_map[1], when {v: 2}
`)
}

func TestExplanationIsShortAndPrintable(t *testing.T) {
	lines := []string{"\x1b[2Jbanner", `{"\u001b]0;\n":1}`}
	for i := range 500 {
		lines = append(lines, fmt.Sprintf(`{"t":%d,%q:1}`, i, strings.Repeat("k", 1000)))
	}
	text := explaining(t, `event_map: [{when: {t: end}, emit: [{event: raw}]}]`, lines...).Explanation()
	if len(text) > 8<<10 || strings.Contains(text, "\x1b") || !strings.Contains(text, "  451, first on line 52: other shapes\n") {
		t.Errorf("want 50 short shapes, a count of the rest and no control character: %q", text)
	}
}

func TestNothingIsExplainedUnlessAsked(t *testing.T) {
	same(t, "explanation", run(t, chat, "banner").Explanation(), "")
}
