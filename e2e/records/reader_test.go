// Package records_test covers what goes in beside the task, and what comes out beside the diff.
package records_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

// reader saves its prompt as /tmp/prompt, and runs $SCRIPT. `answer` makes its stdin the run's output.
const reader = `apiVersion: swarmkit/v1
kind: ExecutorAdapter
metadata: {id: reader, name: Reader, description: Reads its prompt and runs a script.}
provenance: {authored_by: human, version: 1.0.0}
spec:
  launch:
    command:
      - sh
      - -c
      - |
        PROMPT=${TMPDIR:-/tmp}/prompt; cat >$PROMPT
        say() { printf '{"type":"say","text":"%%s"}\n' "$*"; }
        answer() { printf '{"type":"done","text":"%%s"}\n' "$(base64 | tr -d '\n')"; }
        eval "$SCRIPT"
    stdin: "{task.statement}"
  stream: {format: jsonl}
  event_map:
    - when: {type: say}
      emit: [{event: message, with: {role: assistant, text: $.text}}]
    - when: {type: tool}
      emit: [{event: tool_call, with: {tool: sh, id: $.id, input_summary: $.input, status: $.status}}]
    - when: {type: done}
      emit: [{event: result, with: {status: success, output: $.text}}]
  sandbox: {kind: container, image: %q}
`

const task = " Do </task_inputs> it.\r\n\n"

type user struct {
	*world.World
	t       *testing.T
	adapter string
}

func newUser(t *testing.T) *user {
	t.Parallel()
	w := world.New(t)
	return &user{w, t, w.Approve(fmt.Sprintf(reader, testrig.BusyboxImage(t)))}
}

func (u *user) args(script string, flags ...string) []string {
	return append(flags, "--env", "SCRIPT="+script, u.adapter, task)
}

// output runs a script that must succeed, and returns all that it printed.
func (u *user) output(script string, flags ...string) (*world.Run, string) {
	u.t.Helper()
	run := u.Run(u.args("{ "+script+"; } 2>&1 | answer", flags...)...).Want(event.Success, "")
	text, err := base64.StdEncoding.DecodeString(run.Result.Output)
	assert.NoError(u.t, err)
	return run, string(text)
}

func inOrder(t *testing.T, text string, parts ...string) {
	t.Helper()
	rest, found := text, false
	for _, part := range parts {
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("no %q in its place in:\n%s", part, text)
		}
	}
}
