package lifecycle

import (
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/world"
	"github.com/paddock-run/paddock/plugin"
)

func TestRunsPastTheCapWaitAndCanBeCancelled(t *testing.T) {
	w := world.Parallel(t)
	client, err := plugin.Start(plugin.Options{Path: testrig.Binary(t, "paddock"), StateDir: w.State, MaxRuns: 1})
	assert.NoError(t, err)
	defer client.Close()
	// until returns the first event of that type.
	until := func(run *plugin.Run, kind string) event.Event {
		for e, err := range run.Events() {
			assert.NoError(t, err)
			if e.Body.Type() == kind {
				return e
			}
		}
		t.Fatalf("run %s has no %s", run.ID, kind)
		return event.Event{}
	}
	start := func(task, kind string) (*plugin.Run, event.Event) {
		run, err := client.Run(t.Context(), plugin.Request{Adapter: w.Adapter, Repo: w.Repo, Task: task})
		assert.NoError(t, err)
		return run, until(run, kind)
	}
	first, _ := start(forever, "message")
	dropped, _ := start("finish never", "progress")
	last, waiting := start("finish done", "progress")
	if step := waiting.Body.(*event.Progress); step.Phase != "queue" {
		t.Errorf("want it queued, got %+v", step)
	}

	assert.NoError(t, client.Cancel(t.Context(), dropped.ID))
	if e := until(dropped, "result"); e.Seq != 2 || e.Body.(*event.Result).Status != event.Cancelled {
		t.Errorf("want it cancelled in the queue, got %d: %+v", e.Seq, e.Body)
	}
	assert.NoError(t, client.Cancel(t.Context(), first.ID))
	if ended, started := until(first, "result"), until(last, "started"); started.Time.Before(ended.Time) {
		t.Errorf("the last started at %v, before the first ended at %v", started.Time, ended.Time)
	}
	if result := until(last, "result").Body.(*event.Result); result.Status != event.Success {
		t.Errorf("got %+v", result)
	}
}

func TestACapThatIsNoNumberIsRefused(t *testing.T) {
	w := world.Parallel(t)
	w.Env["PADDOCK_MAX_RUNS"] = "many"
	if output := w.Paddock("run", w.Adapter, "finish done"); output.Code == 0 || !strings.Contains(output.Stderr, "PADDOCK_MAX_RUNS") {
		t.Errorf("got %+v", output)
	}
}
