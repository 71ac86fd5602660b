package engine

import (
	"errors"
	"os"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/state/runstore"
)

// Another resume can start just after the check for one, and end before this one begins.
func TestResumeWithStaleTotalsIsRefused(t *testing.T) {
	e, err := New(Config{StateDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	e.Shutdown() // so that a plan that passes gets another error, and starts nothing
	journal, err := e.store.Create(runstore.Record{})
	if err != nil {
		t.Fatal(err)
	}
	midway := runstore.Session{Latest: journal.ID, LatestCreated: journal.Created}
	final := midway
	final.Carry.Reported.InputTokens = 100
	err = errors.Join(os.Mkdir(journal.WorkspaceDir(), 0o700), journal.SaveSession(final), journal.Append(event.FromPaddock, &event.Result{}), journal.Close())
	if err != nil {
		t.Fatal(err)
	}
	for stale, planned := range map[bool]runstore.Session{true: midway, false: final} {
		if _, err := e.begin(t.Context(), &plan{parent: journal.Run, planned: planned, reopens: true}); errors.Is(err, request.ErrActive) != stale {
			t.Errorf("stale %v: %v", stale, err)
		}
	}
}
