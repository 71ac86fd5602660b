package engine

import (
	"bufio"
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

// The harness connects before it prints anything, and its setup does too.
func TestTheOrderOfEvents(t *testing.T) {
	u := newRigFor(t, agent)
	run := u.run(get+`get harness.test >work.txt; say hello; total 5; finish done`,
		with(`"setup": [%q], "kubernetes": {"namespace": "unused"}`, get+"get setup.test >/dev/null")).wantOutput("done")
	var order []string
	for _, e := range run.events {
		assert.Equal(t, e.RunID, run.id)
		order = append(order, string(e.Source)+" "+e.Body.Type())
	}
	assert.Equal(t, strings.Join(order, ", "), "paddock warning, paddock progress, paddock egress, "+
		"paddock started, paddock session, paddock egress, harness message, harness usage, paddock artifact, paddock result")
	started := bodies[*event.Started](run)[0]
	assert.Equal(t, started.Kind+" "+started.Runtime, "agent docker")
	assert.Contains(t, started.Image, "sha256:")
}

func TestEventsSoFarWaitsForNoMore(t *testing.T) {
	u := newRig(t, "")
	run := u.start(worksAndWaits)
	run.await(ready)
	var got []event.Event
	for e, err := range u.engine.EventsSoFar(run.id, 2) {
		assert.NoError(t, err)
		got = append(got, e)
	}
	if !reflect.DeepEqual(got, run.events[1:]) {
		t.Errorf("got %+v, want all but the first of:\n%s", got, run)
	}
}

func TestReplayFromAnySeq(t *testing.T) {
	u := newRig(t, "")
	wait, open := u.gate()
	run := u.start("say one; say ready; " + wait + "say two; say three; finish done")
	ahead := run.await(ready).Seq + 2
	other := u.newEngine(Config{})
	replay := func(from uint64) (events []event.Event) {
		var lines bytes.Buffer
		if err := other.Events(t.Context(), run.id, from, bufio.NewWriter(&lines)); err != nil {
			t.Error(err)
		}
		for line := range bytes.Lines(lines.Bytes()) {
			var e event.Event
			if err := json.Unmarshal(line, &e); err != nil {
				t.Error(err)
			}
			events = append(events, e)
		}
		return events
	}
	// From a seq that does not exist yet, in a run that another plugin owns.
	early := make(chan []event.Event, 1)
	go func() { early <- replay(ahead) }()
	open()
	all := run.wantOutput("done").events
	if got := <-early; !reflect.DeepEqual(got, all[ahead-1:]) {
		t.Errorf("from %d, while it ran: %+v", ahead, got)
	}
	for i := range all {
		if got := replay(uint64(i + 1)); !reflect.DeepEqual(got, all[i:]) {
			t.Errorf("from %d: %+v", i+1, got)
		}
	}
	if got := replay(uint64(len(all) + 1)); len(got) > 0 {
		t.Errorf("past the end: %+v", got)
	}
}
