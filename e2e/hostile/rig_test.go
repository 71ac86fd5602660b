package hostile

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

// The harness is sh, and its task is a script. Its rules put the harness's text in every field that a person is shown.
const adapter = `apiVersion: swarmkit/v1
kind: ExecutorAdapter
metadata: {id: hostile, name: Hostile, description: Runs its task as a shell script.}
provenance: {authored_by: human, version: 1.0.0}
spec:
  launch:
    command:
      - sh
      - -c
      - |
        say() { printf '{"type":"say","text":"%%s"}\n' "$*"; }
        finish() { printf '{"type":"done","status":"success","text":"%%s"}\n' "$*"; }
        eval "$(cat)"
    stdin: "{task.statement}"
%s
  stream: {format: jsonl}
  event_map:
    - when: {type: say}
      emit: [{event: message, with: {text: $.text}}]
    - when: {type: done}
      emit: [{event: result, with: {status: $.status, reason: $.reason, output: $.text, detail: $.detail}}]
    - when: {type: everywhere}
      emit:
        - {event: message, with: {text: $.text}}
        - {event: message, with: {text: $.text, delta: true}}
        - {event: tool_call, with: {tool: $.text, input_summary: $.text, status: $.text}}
        - {event: warning, with: {text: $.text}}
        - {event: artifact, with: {path: $.text}}
        - {event: usage, with: {unit: $.text, amount: 1}}
  sandbox: {kind: container, image: %s}
`

// victim is the user whose harness misbehaves.
type victim struct {
	*world.World
	t       *testing.T
	adapter string
}

var busybox struct {
	sync.Mutex
	image string // asked for once, since Podman is slow to describe itself
}

// newVictim takes YAML to add to the adapter: indented by four it continues launch, and by two, spec.
func newVictim(t *testing.T, more string) *victim {
	t.Helper()
	t.Parallel()
	v := &victim{World: world.New(t), t: t}
	busybox.Lock()
	defer busybox.Unlock()
	if busybox.image == "" {
		busybox.image = testrig.BusyboxImage(t)
	}
	v.adapter = v.Approve(fmt.Sprintf(adapter, more, busybox.image))
	return v
}

func (v *victim) arguments(script string, flags ...string) []string {
	return append([]string{"--timeout", "3m", "--mount", testrig.Binary(v.t, "rogue") + ":/usr/local/bin/rogue", v.adapter, script}, flags...)
}

func (v *victim) start(script string, flags ...string) *world.Run {
	v.t.Helper()
	return v.Start(v.arguments(script, flags...)...)
}

// try runs commands, the first failure of which fails the test, and returns what they printed.
func (v *victim) try(commands string, flags ...string) (*world.Run, string) {
	v.t.Helper()
	run := v.start("(set -ex\n"+commands+"\n) >/tmp/.out\n"+`[ $? = 0 ] || { cat /tmp/.out >&2; exit 1; }
		finish "=$(base64 -w0 </tmp/.out)"`, flags...).Wait().Want(event.Success, "")
	out, err := base64.StdEncoding.DecodeString(run.Result.Output[1:])
	check(v.t, err)
	return run, string(out)
}

// snapshot is the mode and content of everything in dir.
func snapshot(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	check(t, filepath.Walk(dir, func(name string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		var content []byte
		if info.Mode().IsRegular() && info.Size() < 16<<20 {
			content, err = os.ReadFile(name)
		}
		files[name] = fmt.Sprintf("%v %s", info.Mode(), content)
		return err
	}))
	return files
}

// freeze returns a check that dir is still what it is now.
func freeze(t *testing.T, dir string) func() {
	t.Helper()
	before := snapshot(t, dir)
	return func() {
		t.Helper()
		for name, content := range snapshot(t, dir) {
			if before[name] != content {
				t.Errorf("%s was written", name)
			}
			delete(before, name)
		}
		for name := range before {
			t.Errorf("%s was removed", name)
		}
	}
}

func (v *victim) stateLacks(text string) {
	v.t.Helper()
	for name, content := range snapshot(v.t, v.State) {
		if strings.Contains(content, text) {
			v.t.Errorf("%s holds %q", name, text)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n%v\nwant:\n%v", what, got, want)
	}
}

func holds(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%q", part, text)
		}
	}
}

func warned(t *testing.T, run *world.Run, text string) {
	t.Helper()
	if !run.Warned(text) {
		t.Errorf("no warning holds %q\n%s", text, run)
	}
}
