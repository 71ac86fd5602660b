package transcript

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/text/redact"
)

func newCleaner() *Cleaner {
	var secrets redact.Set
	secrets.Add("the-runs-own-secret")
	return NewCleaner(&secrets, map[string]string{"/home/al": "home", "/home/al/src": "repo", "/root": "mount", "/": "mount"})
}

func TestClean(t *testing.T) {
	filler := strings.Repeat("a1", 20)
	for text, want := range map[string]string{
		"/home/al/src/a.go, /home/al/b and /home/al.":     "[repo]/a.go, [home]/b and [home].",
		`/home/alice /workspace/root -I/home/al x\n/root`: `/home/alice /workspace/root -I[home] x\n[mount]`,
		"=the-runs-own-secret":                            "=[redacted]",
		"sk-" + filler + ` x\nghp_` + filler:              `[redacted] x\n[redacted]`,
		"task-" + filler:                                  "task-" + filler,
		`-H "Authorization: Bearer ` + filler + `"`:       `-H "Authorization: Bearer [redacted]"`,
		"postgres://me:pw@db:5432/x":                      "postgres://me:[redacted]@db:5432/x",
		"a -----BEGIN RSA PRIVATE KEY-----\n" + filler:    "a [redacted]",
	} {
		if got := newCleaner().Text(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestACutShowsNoHalfOfASecret(t *testing.T) {
	for pad := range 20 {
		got := newCleaner().Cut(strings.Repeat(" ", pad)+strings.Repeat("the-runs-own-secret", 2000), maxTextBytes)
		if strings.Contains(got, "the") || !strings.HasSuffix(got, " [cut]") {
			t.Fatalf("after %d spaces: …%s", pad, got[len(got)-40:])
		}
	}
}

func add(b *Builder, source event.Source, bodies ...event.Body) {
	for _, body := range bodies {
		b.Add(event.Event{Time: time.Unix(1, 0), Source: source, Body: body})
	}
}

func TestDeltasAndOutcomesAreJoined(t *testing.T) {
	var b Builder
	add(&b, event.FromPaddock, &event.Started{}, &event.ToolCall{Tool: "db__query", ID: "1"}, &event.Egress{}, &event.Egress{Allowed: true})
	add(&b, event.FromHarness,
		&event.ToolCall{Tool: "sh", ID: "1", InputSummary: "ls"}, &event.ToolCall{Tool: "edit"},
		&event.ApprovalRequested{ID: "q", Capability: "rm"}, &event.ApprovalResponse{ID: "q", Granted: true},
		&event.ToolCall{Status: "ok"}, &event.ToolCall{ID: "1", Status: "error"},
		&event.Message{Role: "assistant", Text: "in /home", Delta: true}, &event.Usage{}, &event.Message{Role: "assistant", Text: "/al", Delta: true})
	report, transcript := b.Finish("id", &event.Result{}, time.Unix(3, 5e8), newCleaner())
	var got []string
	for _, e := range transcript.Entries {
		got = append(got, strings.Join([]string{e.Type, e.Name, e.Text, e.Status}, "|"))
	}
	want := []string{"tool_call|db__query||", "tool_call|sh|ls|error", "tool_call|edit||ok", "approval_requested|rm||", "approval_response|||granted", "message||in [home]|"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
	if want := (Report{RunID: "id", Summary: "in [home]", DurationSeconds: 2.5, Messages: 1, ToolCalls: 2, ToolErrors: 1, MCPCalls: 1, Approvals: 1, EgressRefused: 1}); report != want {
		t.Errorf("got %+v\nwant %+v", report, want)
	}
}

func TestALongRunKeepsItsStartAndItsEnd(t *testing.T) {
	var b Builder
	const calls = 20_000
	for i := range calls {
		add(&b, event.FromHarness, &event.ToolCall{Tool: "sh", ID: fmt.Sprint(i)})
	}
	for range 100 {
		add(&b, event.FromHarness, &event.Message{Text: strings.Repeat("я", 5000), Delta: true})
	}
	if len(b.calls) > 2000 || len(b.latest.Text) > maxTextBytes+Slack {
		t.Errorf("%d open calls and %d bytes of one message are held", len(b.calls), len(b.latest.Text))
	}
	report, transcript := b.Finish("id", &event.Result{Output: strings.Repeat("x", 1<<20)}, time.Time{}, newCleaner())
	entries := transcript.Entries
	gap := slices.IndexFunc(entries, func(e Entry) bool { return e.Type == "left_out" })
	if gap < 1 || len(entries) > 2000 || entries[gap].Count != transcript.LeftOut || len(entries)-1+transcript.LeftOut != calls+1 {
		t.Fatalf("%d entries, %d left out at %d", len(entries), transcript.LeftOut, gap)
	}
	if entries[0].ID != "0" || entries[len(entries)-2].ID != fmt.Sprint(calls-1) || report.ToolCalls != calls || len(report.Summary) != maxSummaryBytes+len(" [cut]") {
		t.Errorf("from %q to %q, %d calls, a summary of %d bytes", entries[0].ID, entries[len(entries)-2].ID, report.ToolCalls, len(report.Summary))
	}
}

func TestEachCallCountsOnce(t *testing.T) {
	var b Builder
	chatter := slices.Repeat([]event.Body{&event.Message{Text: strings.Repeat("x ", maxTextBytes/2)}}, 20)
	add(&b, event.FromHarness, &event.ToolCall{ID: "1", InputSummary: "ls"}, &event.ToolCall{ID: "1", InputSummary: "ls"}, &event.ToolCall{ID: "1", InputSummary: "rm"})
	if b.report.ToolCalls != 2 {
		t.Fatalf("a call, its repeat and another with its id count as %d", b.report.ToolCalls)
	}
	add(&b, event.FromHarness, chatter...)
	add(&b, event.FromHarness, &event.ToolCall{Tool: "subagent", ID: "2"})
	add(&b, event.FromHarness, chatter...)
	add(&b, event.FromHarness, &event.ToolCall{ID: "2", Status: "ok"})
	if b.report.ToolCalls != 3 || b.leftOut == 0 {
		t.Errorf("%d calls, with the outcome of one among the %d entries left out", b.report.ToolCalls, b.leftOut)
	}
}
