package interpret_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/paddock-run/paddock/adapters/interpret"
	"github.com/paddock-run/paddock/engine/event"
)

func TestTurns(t *testing.T) {
	lines := map[rune]string{
		'm': `{"say":"m"}`, 'd': `{"delta":"d"}`, 'u': `{"user":"u"}`, 'c': `{"t":"call"}`, 'o': `{"t":"outcome","status":"ok"}`,
		'M': `{"say":"m","t":"call"}`, 'A': `{"t":"call","id":"a"}`, 'a': `{"t":"outcome","id":"a"}`,
	}
	for script, want := range map[string]int{
		"u": 0, "uddd": 1, "ddm": 1, "ddmddm": 2, "mmm": 3, "mccoo": 1, "cococo": 3, "ddccooddd": 2,
		"mcom": 2, "MoMo": 2, "ooo": 3, "AaaAa": 2, "dud": 2,
	} {
		var stream []string
		for _, step := range script {
			stream = append(stream, lines[step])
		}
		same(t, script, run(t, chat, stream...).Turns(), want)
	}
}

func TestGettersCountTheEventBeingEmitted(t *testing.T) {
	var in *interpret.Interpreter
	var seen []string
	in = compile(t, chat).New(interpret.Options{Emit: func(event.Source, event.Body) {
		seen = append(seen, fmt.Sprintf("%s %d %d", in.SessionID(), in.Turns(), in.Usage().InputTokens))
	}})
	_, err := in.Write([]byte(`{"session":"s","say":"a","t":"usage","in":5}` + "\n"))
	must(t, err)
	same(t, "seen", strings.Join(seen, ", "), "s 0 0, s 1 0, s 1 5")
}

func TestHostileNumbersNeverLowerATotal(t *testing.T) {
	for _, scope := range []string{"", "session", "process"} {
		r := record(compile(t, chat), interpret.Carry{})
		var tokens int64
		var usd float64
		for _, n := range []string{"7", "-5", `"NaN"`, `"-Inf"`, "{}", "2", "1e999", "9223372036854775807", `"Inf"`, "1"} {
			u := r.feed(t, fmt.Sprintf(`{"t":"usage","in":%s,"usd":%[1]s,"scope":%q}`, n, scope)).Usage()
			if u.InputTokens < max(tokens, 7) || *u.CostUSD < usd {
				t.Fatalf("%s lowered the %q total to %s", n, scope, toJSON(u))
			}
			tokens, usd = u.InputTokens, *u.CostUSD
		}
		same(t, "tokens", tokens, 1<<53)
		same(t, "cost", usd, 1<<53)
	}
}

func TestRunningTotals(t *testing.T) {
	const process = `{"t":"usage","in":10,"scope":"process"}`
	first := run(t, chat, `{"session":"s","models":[{"in":1},{"in":2}]}`, `{"models":[{"in":5},{"in":2}]}`, process, process)
	same(t, "first", first.Usage().InputTokens, 17)
	for session, want := range map[string]int64{"s": 12, "another": 19} {
		next := record(compile(t, chat), first.Carry()).feed(t, `{"session":"`+session+`","models":[{"in":9}]}`+"\n"+process)
		same(t, session, next.Usage().InputTokens, want)
	}
	same(t, "carried through a silent process", toJSON(record(compile(t, chat), first.Carry()).Carry()), toJSON(first.Carry()))
}

func TestCostOnAResultIsCountedOnce(t *testing.T) {
	same(t, "unknown", run(t, chat, `{"t":"usage","in":1}`, `{"t":"end"}`).Usage().CostUSD, nil)
	same(t, "total", *run(t, chat, `{"t":"usage","usd":1}`, `{"t":"end","usd":3}`, `{"t":"end","usd":3}`).Usage().CostUSD, 3)
}

func TestReport(t *testing.T) {
	r := run(t, `report: {event_map: [{emit: [{event: usage, with: {input_tokens: $.n}}, {event: result, with: {status: success}}]}]}`)
	for _, bad := range []string{"", `{"n":1`, `{"n":1}` + strings.Repeat(" ", 8<<20)} {
		if r.Report([]byte(bad)) == nil {
			t.Errorf("accepted %.20q", bad)
		}
	}
	must(t, r.Report([]byte("\ufeff{\r\n \"n\": 4\r\n}\r\n")))
	same(t, "tokens", r.Usage().InputTokens, 4)
	same(t, "has a result", r.HasResult(), false)
}

func TestResult(t *testing.T) {
	end := func(fields string) string { return `{"t":"end",` + fields + "}\n" }
	ok, failed := end(`"status":"success","out":"hi"`), `"status":"failure",`
	const picture = `{"t":"file","path":"a.png"}` + "\n"
	exists := func(path string) bool { return path == "a.png" }
	for _, c := range []struct {
		stream, profile string
		end             interpret.Ending
		want            string
	}{
		{stream: ok, want: "success"},
		{stream: ok, end: interpret.Ending{ExitCode: 3}, want: "failure exit_code"},
		{end: interpret.Ending{ExitCode: 3}, want: "failure exit_code"},
		{end: interpret.Ending{HasDiff: true}, want: "failure no_result"},
		{stream: end(`"status":"success","out":" "`), want: "failure empty_result"},
		{stream: end(`"status":"success"`), end: interpret.Ending{HasDiff: true}, want: "success"},
		{stream: `{"say":"I will","t":"call"}` + "\n" + end(`"status":"success"`), want: "failure empty_result"},
		{stream: ok, profile: "structured", want: "failure empty_result"},
		{stream: end(`"status":"success","out":{"a":1}`), profile: "structured", want: "success"},
		{stream: picture + ok, profile: "media", end: interpret.Ending{MediaExists: exists}, want: "success"},
		{stream: picture + ok, profile: "media", end: interpret.Ending{MediaExists: func(string) bool { return false }}, want: "failure empty_result"},
		{stream: end(failed+`"out":"x"`) + ok, want: "success"},
		{stream: ok + end(`"status":"fine"`), want: "failure harness_error"},
		{stream: end(`"status":"success","out":"fixed the rate limit"`), want: "success"},
		{stream: end(failed + `"error":"Usage limit reached"`), want: "failure quota retryable"},
		{stream: end(failed + `"error":"request a4290 failed"`), want: "failure harness_error"},
		{stream: end(failed + `"out":"HTTP 429","after":30`), want: "failure quota retryable 30"},
		{stream: end(failed + `"reason":"quota","resets":160`), end: interpret.Ending{Now: time.Unix(100, 0)}, want: "failure quota retryable 60"},
		{stream: end(failed + `"reason":"quota","retryable":false`), want: "failure quota"},
		{stream: end(failed + `"reason":"auth","error":"quota"`), end: interpret.Ending{ExitCode: 1}, want: "failure auth"},
		{stream: end(failed + `"reason":"image"`), want: "failure harness_error"},
		{stream: end(failed + `"reason":"Two words"`), want: "failure harness_error"},
		{stream: end(`"status":"budget_exceeded","subtype":"error_max_turns"`), want: "budget_exceeded max_turns"},
		{stream: end(`"status":"budget_exceeded"`), want: "budget_exceeded budget"},
		{stream: end(`"status":"needs_approval"`), want: "needs_approval approval"},
	} {
		r := run(t, chat+"artifacts: {profile: "+c.profile+"}", c.stream).Result(c.end)
		got := fmt.Sprint(r.Status, " ", r.Reason)
		if r.Retryable {
			got += " retryable"
		}
		if r.RetryAfter != 0 {
			got += fmt.Sprint(" ", r.RetryAfter)
		}
		same(t, c.stream, strings.TrimSpace(got), c.want)
		same(t, c.stream+" has a detail", r.Detail != "", r.Status != event.Success)
	}
}
