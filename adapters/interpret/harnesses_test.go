package interpret_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/adapters/interpret"
	"github.com/paddock-run/paddock/engine/event"
)

// Each of these harnesses needs a different part of the language.
func TestRealStreams(t *testing.T) {
	var carried interpret.Carry
	for _, c := range []struct {
		capture string
		resumes bool // the capture before it
		verdict string
		turns   int
		tokens  [5]int64
		tools   string
	}{
		{"codex/success", false, "success All done.", 2, [5]int64{120, 80, 0, 30, 10}, "shell:ok"},
		{"codex/resume", true, "success All done.", 1, [5]int64{60, 40, 0, 15, 5}, ""},
		{"codex/tool-failure", false, "success All done.", 4, [5]int64{240, 160, 0, 60, 20}, "shell:error"},
		{"codex/rate-limit-429", false, "failure quota", 0, [5]int64{}, ""},
		{"gemini-cli/success", false, "success All done.", 2, [5]int64{120, 80, 0, 40, 10}, "write_file:ok"},
		{"gemini-cli/quota-429", false, "failure quota", 0, [5]int64{}, ""},
		{"opencode/success", false, "success All done.", 2, [5]int64{200, 80, 20, 40, 0}, "write:ok"},
		{"opencode/permission-rejected", false, "failure no_result", 1, [5]int64{100, 40, 10, 20, 0}, "read:error"},
		{"opencode/auth-401", false, "failure auth", 0, [5]int64{}, ""},
		{"copilot/resume-first", false, "success Done.", 3, [5]int64{360, 90, 0, 150, 0}, "create:ok bash:ok"},
		{"copilot/resume-second", true, "success Done.", 1, [5]int64{120, 30, 0, 50, 0}, ""},
	} {
		if !c.resumes {
			carried = interpret.Carry{}
		}
		base := filepath.Join("testdata", c.capture)
		r := record(compile(t, read(t, filepath.Join(filepath.Dir(base), "spec.yaml"))), carried).feed(t, read(t, base+".jsonl"))
		if report, err := os.ReadFile(base + ".usage.json"); err == nil {
			must(t, r.Report(report))
		}
		must(t, json.Unmarshal([]byte(toJSON(r.Carry())), &carried))
		result := r.Result(interpret.Ending{})
		same(t, c.capture, fmt.Sprintf("%s %s%s", result.Status, result.Reason, result.Output), c.verdict)
		same(t, c.capture+" turns", r.Turns(), c.turns)
		same(t, c.capture+" tokens", counts(result.Usage), c.tokens)
		var tools []string
		for _, body := range r.bodies {
			if call, ok := body.(*event.ToolCall); ok && call.Status != "" {
				tools = append(tools, call.Tool+":"+call.Status)
			}
		}
		same(t, c.capture+" tools", strings.Join(tools, " "), c.tools)
	}
}

func TestPublishedAdapters(t *testing.T) {
	const dir = "../../../shared/compat/valid/"
	files, err := filepath.Glob(dir + "*.yaml")
	must(t, err)
	if len(files) == 0 {
		t.Skip("the published format's samples are not beside this checkout")
	}
	for _, file := range files {
		compile(t, read(t, file))
	}
	for capture, want := range map[string]string{
		"success": "success  3", "max-turns": "budget_exceeded max_turns 2", "rate-limit-429": "failure quota 1",
	} {
		r := run(t, read(t, dir+"claude-code.yaml"), read(t, filepath.Join(filepath.Dir(claudeCapture), capture+".jsonl")))
		result := r.Result(interpret.Ending{})
		same(t, capture, fmt.Sprintf("%s %s %d", result.Status, result.Reason, r.Turns()), want)
	}
}
