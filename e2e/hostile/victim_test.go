package hostile

import (
	"fmt"
	"testing"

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

// victim is the user whose harness misbehaves, with the help of the program rogue.
type victim struct {
	*world.World
	rogue string // the flag that mounts it
}

// newVictim takes YAML to add to the adapter: indented by four it continues launch, and by two, spec.
func newVictim(t *testing.T, more string) *victim {
	t.Helper()
	t.Parallel()
	w := world.New(t)
	w.Adapter = w.Approve(fmt.Sprintf(adapter, more, w.Image()))
	return &victim{w, "--mount=" + testrig.Binary(t, "rogue") + ":/usr/local/bin/rogue"}
}

func (v *victim) arguments(script string, flags ...string) []string {
	return append([]string{"--timeout", "3m", v.rogue, v.Adapter, script}, flags...)
}

func (v *victim) start(script string, flags ...string) *world.Run {
	return v.Start(v.arguments(script, flags...)...)
}

// try is Script with rogue at hand.
func (v *victim) try(commands string, flags ...string) (*world.Run, string) {
	return v.Script(commands, append([]string{v.rogue}, flags...)...)
}
