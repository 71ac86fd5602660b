package engine

import (
	"fmt"
	"io"
	"slices"
	"sync"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/internal/collect"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

func TestRequestsThatRepeatAKeyShareOneRun(t *testing.T) {
	u := newRig(t, "")
	keyed := u.request("finish once", with(`"idempotency_key": "ticket-7"`))
	ids := make([]string, 4)
	var hosts sync.WaitGroup
	for i := range ids {
		e := u.newEngine(Config{})
		hosts.Go(func() { ids[i], _ = e.Start(t.Context(), keyed) })
	}
	hosts.Wait()
	assert.Equal(t, len(slices.Compact(slices.Clone(ids))), 1, "runs among "+fmt.Sprint(ids))
	u.follow(ids[0]).wantOutput("once")
	assert.Equal(t, u.start("", with(`"idempotency_key": "ticket-7"`)).id, ids[0], "a repeat that is not valid")

	assert.NoError(t, u.engine.Remove(ids[0]))
	u.run("finish anew", with(`"idempotency_key": "ticket-7"`)).wantOutput("anew")
}

func TestAnotherPluginCanListAndCancelALiveRunAndNoMore(t *testing.T) {
	u := newRig(t, "")
	u.run("finish done", with(`"labels": {"queue": "other"}`)).wantOutput("done")
	going := u.start(worksAndWaits, with(`"labels": {"queue": "mine"}`))
	going.await(ready)
	other := u.newEngine(Config{})
	other.Tidy()
	if listed, err := other.Runs("", map[string]string{"queue": "mine"}); err != nil || len(listed) != 1 || listed[0].ID != going.id || listed[0].Result != nil {
		t.Errorf("got %+v, %v", listed, err)
	}
	wantError(t, other.Remove(going.id), request.ErrActive, "still going")
	wantError(t, other.Artifact(going.id, collect.RefDiff, io.Discard), request.ErrActive, "still going")
	wantError(t, other.Answer(going.id, request.Answer{ID: "a"}), request.ErrNotFound, "no open question")

	assert.NoError(t, other.Cancel(going.id[:8], false))
	going.want(event.Cancelled, event.ReasonCancelled)
	checkout, err := other.Checkout("last")
	assert.NoError(t, err)
	assert.Equal(t, assert.Read(t, checkout, "work.txt"), "work\n")
}
