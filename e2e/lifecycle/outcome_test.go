package lifecycle

import (
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

// These reach the exit status through a real sandbox. Package engine has the other outcomes.
func TestOutcomes(t *testing.T) {
	t.Parallel()
	const answer = `printf '%s\n' '{"type":"done","text":"{\"n\":1}"}'`
	for _, c := range []struct {
		name, flags, task string
		status            event.Status
		reason            event.Reason
		printed           string
	}{
		{"too many turns", "--max-turns 2", "say 1; say 2; " + forever, event.BudgetExceeded, event.ReasonMaxTurns, "work.txt"},
		{"idle", "--idle-timeout 500ms", "sleep 600", event.Stalled, event.ReasonIdle, `"retryable":true`},
		{"exit code", "", "finish done; seq 9000 >&2; exit 3", event.Failure, event.ReasonExitCode, `8999\n9000\n"`},
		{"schema met", "--output-schema n.json", answer, event.Success, "", ""},
		{"child holds stdout", "", "setsid sleep 6000 & finish done", event.Success, "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := world.Parallel(t)
			w.Write(w.Repo, "n.json", `{"type":"object","required":["n"]}`)
			r := w.Run(append(strings.Fields(c.flags), w.Adapter, c.task)...).Want(c.status, c.reason)
			assert.Contains(t, r.Stdout, c.printed)
			if c.status == event.Success {
				r.WantCode(0)
			} else {
				r.WantCode(1)
			}
			if size := len(r.Result.StderrTail); size > 8<<10 {
				t.Errorf("stderr_tail has %d bytes", size)
			}
		})
	}
}
