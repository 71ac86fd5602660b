package engine

import (
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

func TestRunsPastTheCapWaitAndCanBeCancelled(t *testing.T) {
	u := newRig(t, "")
	u.engine = u.newEngine(Config{MaxRuns: 1})
	first := u.start(worksAndWaits)
	first.await(ready)
	dropped, last := u.start("finish never"), u.start("finish done")
	for _, run := range []*followed{dropped, last} {
		assert.Equal(t, run.await(`"type":"progress"`).Body.(*event.Progress).Phase, "queue")
	}
	assert.Equal(t, len(dropped.cancel().events), 2, "events of a run that was cancelled in the queue")
	ended := first.cancel().events[len(first.events)-1]
	if started := last.await(`"type":"started"`); started.Time.Before(ended.Time) {
		t.Errorf("the last started at %v, before the first ended at %v", started.Time, ended.Time)
	}
	last.want(event.Success, "")
}
