package engine

import (
	"fmt"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

func TestACancelSignalsAndAForcedOneKills(t *testing.T) {
	u := newRig(t, "", "    stdin:", "    stop_signal: SIGINT\n    stdin:")
	run := u.start(`trap 'echo tidied >tidied.txt; say ignored' INT; say ready; while :; do sleep 0.05; done`, with(`"grace": "1h"`))
	run.await(ready)
	assert.NoError(t, u.engine.Cancel(run.id, false))
	run.await(`"text":"ignored"`)
	assert.NoError(t, u.engine.Cancel(run.id, true))
	assert.Equal(t, *run.want(event.Cancelled, event.ReasonCancelled).result.ExitCode, 137)
	assert.Contains(t, run.diff(), "+tidied")
}

func TestAShutdownEndsEveryRunAndTakesNoMore(t *testing.T) {
	u := newRig(t, "")
	u.engine = u.newEngine(Config{MaxRuns: 1})
	going := u.start(worksAndWaits)
	going.await(ready)
	queued := u.start("finish never")
	u.engine.Shutdown()
	u.wantEmpty("active")
	assert.Contains(t, going.want(event.Cancelled, event.ReasonCancelled).diff(), "+work")
	queued.want(event.Cancelled, event.ReasonCancelled)
	_, err := u.engine.Start(t.Context(), u.request("finish never"))
	assert.Contains(t, fmt.Sprint(err), "shutting down")
}
