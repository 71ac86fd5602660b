package engine

import (
	"bufio"
	"bytes"
	"encoding/json"
	"reflect"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
)

// gate returns a piece of script that waits until the test calls open.
func (u *rig) gate() (wait string, open func()) {
	dir := testrig.TempDir(u.t)
	return "until [ -e " + dir + "/open ]; do sleep 0.05; done; ", func() { u.Write(dir, "open", "") }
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
