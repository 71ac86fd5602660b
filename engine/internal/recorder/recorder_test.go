package recorder

import (
	"math"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/internal/secret"
	"github.com/paddock-run/paddock/internal/state/runstore"
)

func TestRunThatLostAnEventIsNoSuccess(t *testing.T) {
	store, err := runstore.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	journal, err := store.Create(runstore.Record{})
	if err != nil {
		t.Fatal(err)
	}
	r := New(journal, new(secret.Set), nil, hclog.NewNullLogger())
	r.Emit(event.FromHarness, &event.Usage{CostUSD: new(math.NaN())}) // which JSON cannot hold
	r.Finish(&event.Result{Status: event.Success})
	last, err := journal.Result()
	if err != nil {
		t.Fatal(err)
	}
	if result := last.Body.(*event.Result); result.Status != event.Failure || result.Reason != event.ReasonDisk {
		t.Errorf("the result is %+v", result)
	}
}
