// Package authoring_test adds harnesses to paddock as its users do, with YAML alone.
package authoring_test

import (
	"embed"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

// shown holds the files and the output that docs/guides/writing-an-adapter.md shows.
//
//go:embed testdata
var shown embed.FS

func block(t *testing.T, name string) string {
	t.Helper()
	data, err := shown.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestTheGuideShowsWhatIsTested(t *testing.T) {
	guide, err := os.ReadFile("../../docs/guides/writing-an-adapter.md")
	if err != nil && os.Getenv("PADDOCK_TEST_RUNTIME") != "" {
		t.Skip("an engine's user may be unable to read the checkout")
	} else if err != nil {
		t.Fatal(err)
	}
	files, _ := fs.ReadDir(shown, "testdata")
	for _, file := range files {
		if !strings.Contains(string(guide), "\n"+block(t, file.Name())+"```\n") {
			t.Errorf("the guide has no block that holds testdata/%s", file.Name())
		}
	}
}

// expect runs a command whose words have no spaces, and checks its exit status and what it printed.
func expect(t *testing.T, w *world.World, code int, command string, texts ...string) world.Output {
	t.Helper()
	out := w.Paddock(strings.Fields(command)...)
	if out.Code != code {
		t.Fatalf("paddock %s: exit %d, want %d\n%s%s", command, out.Code, code, out.Stdout, out.Stderr)
	}
	for _, text := range texts {
		if !strings.Contains(out.Stdout+out.Stderr, text) {
			t.Fatalf("paddock %s did not print %q\n%s%s", command, text, out.Stdout, out.Stderr)
		}
	}
	return out
}

func TestAnInventedHarnessIsAddedByFollowingTheGuide(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	save := func(adapter string) { w.Write(w.Repo, "adapters/tally.yaml", adapter) }
	w.Write(w.Repo, "harness/tally", block(t, "tally"))
	w.Write(w.Repo, "harness/Dockerfile", strings.Replace(block(t, "Dockerfile"), "busybox:1.36", testrig.BusyboxImage(t), 1))

	// Launch it.
	save(block(t, "draft.yaml"))
	expect(t, w, 0, "validate --strict adapters/tally.yaml")
	expect(t, w, 0, "adapters list", "tally", "needs approval")
	expect(t, w, 2, "run tally README.md", "paddock adapters approve")
	if runs := w.Must("ls", "--json"); runs != "" {
		t.Fatalf("an adapter that nobody approved started a run: %s", runs)
	}
	expect(t, w, 0, "adapters approve --yes tally", "/opt/tally")
	expect(t, w, 1, "run tally README.md", "no_result")
	stream := expect(t, w, 0, "logs --raw last").Stdout
	if stream != block(t, "stream.jsonl") {
		t.Fatalf("the captured stream is\n%s", stream)
	}
	w.Write(w.Repo, "stream.jsonl", stream)

	// Map its lines, which needs no new approval.
	head, _, _ := strings.Cut(block(t, "draft.yaml"), "  event_map:")
	save(head + block(t, "guess.yaml"))
	expect(t, w, 1, "replay --explain tally stream.jsonl", block(t, "explanation.txt"), `"empty_result"`)
	adapter := head + block(t, "rules.yaml")
	save(adapter)
	out := expect(t, w, 0, "replay --explain tally stream.jsonl", `"output":"Lines: 1"`)
	if want := "Lines that are not JSON objects:\n  1, first on line 1: tally 1.0\n"; out.Stderr != want {
		t.Errorf("the finished rules are explained as %q, want %q", out.Stderr, want)
	}
	expect(t, w, 1, "replay --exit-code 3 tally stream.jsonl", `"reason":"exit_code"`)
	failed := w.Run("tally", "absent.md").Want(event.Failure, "harness_error")
	if calls := world.Bodies[*event.ToolCall](failed); len(calls) != 2 || calls[1].Status != "error" {
		t.Errorf("want a call and its failure\n%s", failed)
	}

	// Read its report, which changes the command line.
	save(strings.Replace(adapter, "    command: [sh, /opt/tally]\n", block(t, "command.yaml"), 1) + block(t, "report.yaml"))
	w.Write(w.Repo, "stats.json", `{"tokens":{"in":12,"out":5}}`)
	expect(t, w, 0, "replay --report stats.json tally stream.jsonl", `"input_tokens":12`, `"output_tokens":5`)
	expect(t, w, 2, "run tally README.md", "paddock adapters approve")
	expect(t, w, 0, "adapters approve --yes tally", "Changed since you approved it", "--stats")

	run := w.Run("tally", "README.md").Want(event.Success, "")
	if r := run.Result; r.Output != "Lines: 1" || r.SessionID != "c-17" || r.Usage.InputTokens != 12 || r.Usage.OutputTokens != 5 {
		t.Errorf("the answer, the session or the usage is wrong\n%s", run)
	}
	if calls := world.Bodies[*event.ToolCall](run); len(calls) != 2 || calls[1].Tool != "wc" || calls[1].Status != "ok" {
		t.Errorf("want a call of wc and its success\n%s", run)
	}
	if diff := expect(t, w, 0, "diff last", "+++ b/count.txt", "\n+1\n").Stdout; strings.Count(diff, "diff --git") != 1 {
		t.Errorf("the diff holds more than count.txt:\n%s", diff)
	}
}
