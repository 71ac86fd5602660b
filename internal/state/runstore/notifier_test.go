package runstore

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

// notified waits for the notification itself, since a poll would also end a Wait.
func notified(t *testing.T, changed <-chan struct{}) {
	t.Helper()
	select {
	case <-changed:
	case <-time.After(time.Minute):
		t.Fatal("no notification came")
	}
}

func TestAReaderIsNotifiedOfEventsAndOfTheEnd(t *testing.T) {
	for _, owner := range []string{"this process", "another process"} {
		t.Run(owner, func(t *testing.T) {
			j := create(t)
			store := j.store
			if owner == "another process" {
				store = get(Open(store.dir))
			}
			r := reader(t, get(store.Find(j.ID)), 0)
			assert.NoError(t, r.Wait(t.Context()), j.Append(event.FromPaddock, &event.Warning{}))
			notified(t, r.changed)
			expect(t, r, "1:warning")
			assert.NoError(t, j.Append(event.FromPaddock, &event.Result{}), j.Close())
			notified(t, r.changed)
			expect(t, r, "2:result EOF")
		})
	}
}

func TestHundredsOfRunsAreNotifiedOfACancel(t *testing.T) {
	store := get(Open(t.TempDir()))
	other := get(Open(store.dir))
	changes := map[string]chan struct{}{}
	var unsubscribes []func()
	for range 300 {
		run := store.stub(newID())
		assert.NoError(t, os.WriteFile(run.activePath(), nil, 0o600))
		changes[run.ID] = make(chan struct{}, 1)
		unsubscribes = append(unsubscribes, store.notifier.subscribe(changes[run.ID], true, run.activePath()))
	}
	for id, changed := range changes {
		assert.NoError(t, other.stub(id).RequestCancel())
		notified(t, changed)
	}
	for _, unsubscribe := range unsubscribes {
		unsubscribe()
	}
	if store.notifier.watcher != nil || len(store.notifier.subscribers) > 0 {
		t.Error("the store is still watching")
	}
}

func TestWaitForCancel(t *testing.T) {
	j := create(t)
	gone := errors.New("the run has ended")
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(gone)
	if err := j.WaitForCancel(ctx); !errors.Is(err, gone) {
		t.Errorf("with no request, got %v", err)
	}
	heard := make(chan error)
	go func() { heard <- j.WaitForCancel(t.Context()) }()
	assert.NoError(t, get(get(Open(j.store.dir)).Find(j.ID)).RequestCancel(), <-heard)
}

// A process that dies changes no file.
func TestAReaderOfAnotherProcessWakesWithNoNotification(t *testing.T) {
	j := create(t)
	r := reader(t, get(get(Open(j.store.dir)).Find(j.ID)), 0)
	assert.NoError(t, r.Wait(t.Context()), r.Wait(t.Context()))
}

func TestOnlyAWatchedFileIsPolledRarely(t *testing.T) {
	n, dir := &notifier{subscribers: map[string][]chan struct{}{}}, t.TempDir()
	absent := filepath.Join(dir, "absent")
	defer n.subscribe(make(chan struct{}, 1), true, dir, absent)()
	assert.Equal(t, n.pollFor(dir), safetyPoll)
	assert.Equal(t, n.pollFor(absent), ownerPoll)
}
