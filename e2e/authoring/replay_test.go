package authoring_test

import (
	"strings"
	"testing"

	"github.com/paddock-run/paddock/adapters/interpret"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

func TestReplayReadsAReportOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	w := world.WithoutEngine(t)
	head, _, _ := strings.Cut(block(t, "draft.yaml"), "  event_map:")
	for name, content := range map[string]string{
		"plain.yaml":   head + block(t, "rules.yaml"),
		"reports.yaml": head + block(t, "rules.yaml") + block(t, "report.yaml"),
		"stream.jsonl": block(t, "stream.jsonl"),
		"windows.json": "\uFEFF{\r\n  \"tokens\": {\"in\": 12}\r\n}\r\n",
		"cut.json":     `{"tokens":`,
		"huge.json":    "{}" + strings.Repeat(" ", interpret.MaxReport),
	} {
		w.Write(w.Repo, name, content)
	}
	if out := expect(t, w, 0, "replay --report windows.json reports.yaml stream.jsonl", `"usage":{"input_tokens":12,`); out.Stderr != "" {
		t.Errorf("nobody asked for an explanation: %s", out.Stderr)
	}
	out := expect(t, w, 0, "replay --explain --report windows.json reports.yaml stream.jsonl")
	if !strings.Contains(out.Stderr, "in the report: $.tokens.out") || strings.Contains(out.Stdout, "$.tokens.out") {
		t.Errorf("want the miss on stderr alone\nstdout: %s\nstderr: %s", out.Stdout, out.Stderr)
	}
	expect(t, w, 2, "replay --report windows.json plain.yaml stream.jsonl", "add spec.report")
	expect(t, w, 2, "replay --report absent.json reports.yaml stream.jsonl", "absent.json")
	expect(t, w, 2, "replay --report cut.json reports.yaml stream.jsonl", "cut.json", "not a JSON object")
	expect(t, w, 2, "replay --report huge.json reports.yaml stream.jsonl", "huge.json", "8 MiB")
}
