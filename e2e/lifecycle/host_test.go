package lifecycle

import (
	"strconv"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

func TestHostRuntime(t *testing.T) {
	t.Parallel()
	w := world.WithoutEngine(t)
	shell := w.Shell("")
	const spawn = `sleep 600 & say "pids $$ $! $PPID"; `
	wantNoProcess := func(r *world.Run) {
		for _, field := range strings.Fields(world.Bodies[*event.Message](r)[0].Text)[1:] {
			pid, err := strconv.Atoi(field)
			assert.NoError(t, err)
			world.AwaitExit(t, pid)
		}
	}

	w.Env["UNRELATED"] = "leaked"
	r := w.Run("--runtime", "host", shell, spawn+`echo work > work.txt; finish "done$UNRELATED"`).Want(event.Success, "")
	if !r.Warned("there is no container") || r.Result.Output != "done" || r.Result.Limits != nil || world.Bodies[*event.Started](r)[0].Runtime != "host" {
		t.Errorf("want a warning, no limits and none of the caller's variables\n%s", r)
	}
	assert.Contains(t, r.Diff(), "+work")
	wantNoProcess(r)

	r = w.Start("--runtime", "host", "--grace", "1h", shell, spawn+polite)
	r.Await(`"ready"`)
	ctrlC(t, r)
	assert.Contains(t, r.Wait().Want(event.Cancelled, event.ReasonCancelled).Diff(), "+work", "+tidied")
	wantNoProcess(r)

	for _, flag := range []string{"--memory=1g", "--allow=example.com", "--image=busybox"} {
		r := w.Run("--runtime", "host", flag, shell, "finish done")
		r.WantCode(2)
		assert.Contains(t, r.Stderr, "a container")
	}
}
