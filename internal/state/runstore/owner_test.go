package runstore

import (
	"syscall"
	"testing"

	"github.com/paddock-run/paddock/internal/testrig/assert"
)

func TestAForkedChildDoesNotKeepARunOwned(t *testing.T) {
	store, err := Open(t.TempDir())
	assert.NoError(t, err)
	journal, err := store.Create(Record{})
	assert.NoError(t, err)
	inherited, err := syscall.Dup(int(journal.lock.Fd()))
	assert.NoError(t, err, journal.Close())
	defer syscall.Close(inherited)
	adopted, err := journal.Adopt()
	if adopted == nil {
		t.Fatalf("the run still has an owner: %v", err)
	}
	assert.NoError(t, adopted.Close())
}
