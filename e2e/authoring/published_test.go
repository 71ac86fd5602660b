package authoring_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

// published finds some of SwarmKit's published examples, which are not part of this project.
func published(t *testing.T, pattern string) []string {
	t.Helper()
	dir := os.Getenv("PADDOCK_TEST_SHARED")
	if dir == "" {
		t.Skip("PADDOCK_TEST_SHARED does not name a directory of SwarmKit's published examples")
	}
	if _, err := os.ReadDir(dir); errors.Is(err, fs.ErrPermission) {
		t.Skipf("this user cannot read SwarmKit's published examples: %v", err)
	}
	files, _ := filepath.Glob(filepath.Join(dir, pattern))
	if len(files) == 0 {
		t.Fatalf("nothing in %s matches %s", dir, pattern)
	}
	return files
}

// printedAdapter cuts the adapter out of a page of prose, where a blank line ends it.
func printedAdapter(t *testing.T, pattern string) string {
	t.Helper()
	page, err := os.ReadFile(published(t, pattern)[0])
	if err != nil {
		t.Fatal(err)
	}
	const start = "apiVersion: swarmkit/v1\n"
	_, rest, found := strings.Cut(string(page), "\n"+start)
	if !found {
		t.Fatalf("%s prints no adapter", pattern)
	}
	rest, _, _ = strings.Cut(rest, "\n\n")
	return start + rest + "\n"
}

func TestPublishedValidExamplesPass(t *testing.T) {
	t.Parallel()
	files := published(t, "compat/valid/*.yaml")
	out := world.WithoutEngine(t).Must(append([]string{"validate", "--strict"}, files...)...)
	if strings.Count(out, ": ok\n") != len(files) {
		t.Errorf("want %d files to pass:\n%s", len(files), out)
	}
}

func TestPublishedInvalidExamplesFailWithTheCause(t *testing.T) {
	t.Parallel()
	causes := map[string]string{
		"missing-launch.yaml":          "spec.launch: missing",
		"named-map-not-a-table.yaml":   "spec.tool_status_map: expected a mapping",
		"relay-not-allowed.yaml":       "spec.interaction: missing",
		"relay-without-driver.yaml":    "spec.interaction: missing",
		"sandbox-bad-network.yaml":     `spec.sandbox.network: "open" is not allowed`,
		"sandbox-build-empty.yaml":     "spec.sandbox.build: give exactly one",
		"sandbox-image-and-build.yaml": "both image and build",
		"unknown-event.yaml":           `"teleport" is not allowed`,
	}
	files := published(t, "compat/invalid/*.yaml")
	w := world.WithoutEngine(t)
	for _, file := range files {
		cause, known := causes[filepath.Base(file)]
		if out := w.Paddock("validate", file); !known || out.Code != 2 || !strings.Contains(out.Stderr, cause) {
			t.Errorf("%s: exit %d and %q, want 2 and %q", file, out.Code, out.Stderr, cause)
		}
	}
}

func TestPublishedOutlineLoadsOnceFilledIn(t *testing.T) {
	t.Parallel()
	filled := strings.NewReplacer(
		"<lowercase-kebab>", "outline", "<human name>", "Outline", "<what harness this launches>", "Launches nothing real.",
		"<argv template>, ...", `outline, "{task.statement}"`,
	).Replace(printedAdapter(t, "seeds/001_*"))
	w := world.WithoutEngine(t)
	w.Write(w.Repo, "adapters/outline.yaml", filled)
	expect(t, w, 0, "validate --strict adapters/outline.yaml")
	w.Stdin = `{"type":"assistant","message":{"content":"Hm."}}` + "\n" + `{"type":"result","subtype":"error_max_turns","session_id":"s-1","total_cost_usd":0.25}`
	expect(t, w, 1, "replay outline -", `"text":"Hm."`, `"status":"budget_exceeded"`, `"session_id":"s-1"`, `"cost_usd":0.25`)
}

// standIn writes down how it was called, and answers in the format that the adapter reads.
const standIn = `#!/bin/sh
printf '%s|' "$@" >called.txt
[ "$ANTHROPIC_API_KEY" = fake-key-for-a-stand-in ] || exit 9
echo '{"type":"system","session_id":"s-1"}'
echo '{"type":"assistant","message":{"content":[{"type":"text","text":"On it."},{"type":"tool_use","name":"Write","input":{}}],"usage":{"input_tokens":7,"output_tokens":3}}}'
echo '{"type":"result","subtype":"success","result":"Written.","total_cost_usd":0.5}'
`

func TestPublishedAdapterRunsAsPrinted(t *testing.T) {
	t.Parallel()
	adapter := printedAdapter(t, "seeds/000_*")
	w := world.New(t)
	const image = "localhost/paddock-test/stand-in:1"
	testrig.BuildImage(t, image, "FROM "+testrig.BusyboxImage(t)+"\nCOPY claude /bin/\n", map[string]string{"claude": standIn})
	w.Env["ANTHROPIC_API_KEY"] = "fake-key-for-a-stand-in"
	path := w.Approve(adapter)

	run := w.Run("--image", image, "--max-turns", "4", "--config", "model=m-1", path, "Say $HOME; twice").Want(event.Success, "")
	if want := "+-p|Say $HOME; twice|--output-format|stream-json|--verbose|--max-turns|4|--model|m-1|\n"; !strings.Contains(run.Diff(), want) {
		t.Errorf("want the arguments %q\n%s", want, run.Diff())
	}
	r, started := run.Result, world.Bodies[*event.Started](run)
	if r.Output != "Written." || r.SessionID != "s-1" || r.Usage.OutputTokens != 3 || len(started) != 1 || started[0].Runtime != w.Engine.Runtime ||
		!slices.ContainsFunc(world.Bodies[*event.ToolCall](run), func(call *event.ToolCall) bool { return call.Tool == "Write" }) {
		t.Errorf("the answer, the session, the usage, the runtime or the tool call is wrong\n%s", run)
	}

	resumed := w.Run("--resume", run.ID, path, "Again").Want(event.Success, "")
	if want := "|--resume|s-1|\n"; !strings.Contains(resumed.Diff(), want) {
		t.Errorf("want the arguments %q\n%s", want, resumed.Diff())
	}
}
