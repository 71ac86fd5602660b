package interpret_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/adapters/interpret"
)

func TestValues(t *testing.T) {
	const line = `{"a":[{"b":"x"},{"b":"y"}],"o":{"0":"zero", "k": [1, "a b"]},"n":1.50,"z":0,"ok":true,"nil":null,"e":"",` +
		`"*":"star","#":{"@this":"odd"},"\u0065sc":"\u00e9","err":"Rate Limited: code 14290"}`
	for value, want := range map[string]string{
		`$.a.0.b`: "x", `"$.a[1].b"`: "y", `$.a.-1.b`: "y", `"$.a[-2].b"`: "x", `$.o.0`: "zero",
		`$.a.2.b`: "", `$.a.-3.b`: "", `$.a.b`: "", `$.n.x`: "", `$.nil`: "", `$.a.#`: "", `$.o*`: "",
		`$.*`: "star", `$.#.@this`: "odd", `$.esc`: "é", `$.n`: "1.50", `$.o`: `{"0":"zero","k":[1,"a b"]}`,
		`$5 off`: "$5 off", `3`: "3", `[a, 1]`: `["a",1]`,
		`{from: $.z, map: t_map}`: "zero", `{from: $.ok, map: t_map}`: "yes", `{from: $.n, map: t_map}`: "other",
		`{from: $.gone, map: t_map}`: "other", `{from: $.z, map: w_map}`: "",
		`{from: $.err, contains: w_map}`: "long", `{from: $.err, contains: code_map}`: "none",
		`{first: [$.gone, $.e, $.z, x]}`:         "0",
		`{join: [try, " ", $.z, $.gone, /, 10]}`: "try 0/10",
	} {
		r := run(t, `
event_map: [{emit: [{event: raw, with: {line: `+value+`}}]}]
t_map: {"0": zero, "true": "yes", _default: other}
w_map: {rate: short, rate limit: long}
code_map: {"429": quota, "142": start, imited: end, _default: none}`, line)
		r.want(t, `harness raw {"line":`+toJSON(want)+`}`)
	}
}

func TestWhen(t *testing.T) {
	for when, want := range map[string]int{
		`{n: 1}`: 1, `{n: 1.0}`: 1, `{n: "1"}`: 0, `{n: true}`: 0, `{s: 1}`: 0, `{s: "1"}`: 1, `{f: false}`: 1,
		`{gone: null}`: 1, `{nil: null}`: 1, `{f: null}`: 0, `{gone: false}`: 0, `{gone: ""}`: 0,
		`{l: [1, a]}`: 1, `{l: []}`: 0, `{l.1: a, n: 1}`: 1, `{l.1: a, n: 2}`: 0, `{$.n: 1}`: 1, `{}`: 1,
	} {
		r := run(t, `event_map: [{when: `+when+`, emit: [{event: raw}]}]`, `{"n":1.0,"s":"1","f":false,"nil":null,"l":[1.0, "a"]}`)
		same(t, when, len(r.lines), want)
	}
}

func TestForEach(t *testing.T) {
	run(t, `event_map: [{for_each: $.v, set: {session_id: $.id}, emit: [{when: {skip: null}, event: raw}]}]`,
		`{"id":"s","v":{"z":1,"a":{"id":"item"},"m":{"skip":1}}}`, `{"id":"s","v":[2]}`, `{"id":"t","v":"text"}`, `{}`,
	).want(t,
		`harness session {"session_id":"s"}`, `harness raw {"line":"1"}`, `harness raw {"line":"{\"id\":\"item\"}"}`,
		`harness raw {"line":"2"}`, `harness session {"session_id":"t"}`)
}

func TestRequestsAndStarted(t *testing.T) {
	run(t, `
event_map:
  - emit:
      - {event: started, with: {run_id: $.r, kind: x}}
      - {event: approval_requested, with: {run_id: $.r, capability: $.tool}}
      - {event: input_requested, with: {id: $.r, question: $.tool, options: $.o}}`, `{"r":7,"tool":"sh","o":["a",2]}`,
	).want(t,
		`harness approval_requested {"id":"request-1","capability":"sh"}`,
		`harness input_requested {"id":"7","question":"sh","options":["a","2"]}`)
}

func TestCompileErrors(t *testing.T) {
	for rule, want := range map[string]string{
		`{emit: [{event: egress}]}`:                                      "emit.0.event: \"egress\" is not known",
		`{emit: [{event: message, with: {txt: a}}]}`:                     "emit.0.with.txt: a message event has no field",
		`{emit: [{event: warning, with: {source: paddock}}]}`:            "emit.0.with.source: ",
		`{emit: [{event: result, with: {status: ok}}]}`:                  "emit.0.with.status: \"ok\" is not known",
		`{emit: [{event: usage, with: {running_total: true}}]}`:          "emit.0.with.running_total: ",
		`{emit: [{event: raw, with: {line: {from: $.a, map: no_map}}}]}`: "emit.0.with.line.map: there is no table",
		`{emit: [{event: raw, with: {line: {from: $.a}}}]}`:              "emit.0.with.line: write {from, map}",
		`{emit: [{event: raw, with: {line: {join: [a, $.b..c]}}}]}`:      "emit.0.with.line.join.1: ",
		`{emit: [{event: raw, with: {line: {first: a}}}]}`:               "emit.0.with.line.first: give a list",
		`{set: {model: $.m}}`:                                            "set.model: ",
		`{for_each: $.}`:                                                 "for_each: ",
		`{when: {a: .nan}}`:                                              "when.a: ",
	} {
		_, err := interpret.Compile(parse(t, `event_map: [{}, `+rule+`]`))
		if e, ok := errors.AsType[*interpret.Error](err); !ok || !strings.HasPrefix(e.Error(), "event_map.1."+want) {
			t.Errorf("%s: got %v, want %s", rule, err, want)
		}
	}
	_, err := interpret.Compile(parse(t, `{event_map: [{for_each: .}], report: {event_map: [{for_each: .}]}}`))
	if err == nil || !strings.Contains(err.Error(), "\nreport.event_map.0.for_each: ") {
		t.Errorf("want both mistakes, got %v", err)
	}
}
