package world

import (
	"fmt"

	"github.com/paddock-run/paddock/internal/testrig"
)

// shellAdapter's harness is busybox's sh, and its task is a script. The script
// can call `say TEXT`, `spend USD` and `finish TEXT`, with no quote or backslash in TEXT.
const shellAdapter = `apiVersion: swarmkit/v1
kind: ExecutorAdapter
metadata: {id: shell, name: Shell, description: Runs its task as a shell script.}
provenance: {authored_by: human, version: 1.0.0}
spec:
  launch:
    command:
      - sh
      - -c
      - |
        say() { printf '{"type":"say","text":"%%s"}\n' "$*"; }
        spend() { printf '{"type":"usage","cost":%%s}\n' "$1"; }
        finish() { printf '{"type":"done","text":"%%s"}\n' "$*"; }
        eval "$(cat)"
    stdin: "{task.statement}"
  stream: {format: jsonl}
  event_map:
    - when: {type: say}
      emit: [{event: message, with: {role: assistant, text: $.text}}]
    - when: {type: usage}
      emit: [{event: usage, with: {cost_usd: $.cost}}]
    - when: {type: done}
      emit: [{event: result, with: {status: success, output: $.text}}]
  sandbox:
    kind: container
    image: %s
%s
`

// Shell approves an adapter whose task is a shell script, and returns its path.
// more is YAML to add: indented by four it continues sandbox, and by two, spec.
func (w *World) Shell(more string) string {
	w.t.Helper()
	image := "unused.invalid/none"
	if w.Engine.Runtime != "" {
		image = testrig.BusyboxImage(w.t)
	}
	return w.Approve(fmt.Sprintf(shellAdapter, image, more))
}
