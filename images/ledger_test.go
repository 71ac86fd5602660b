package images

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/paddock-run/paddock/images/store"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

func TestADamagedLedgerEntryStopsNoRunAndIsMendedByTheNextUse(t *testing.T) {
	ledger := Ledger(t.TempDir())
	entry, later := filepath.Join(string(ledger), entryName("tag", "id")), time.Now().Add(time.Hour)
	assert.NoError(t, ledger.add("tag", store.Image{ID: "id"}), os.Truncate(entry, 1))
	assert.Equal(t, len(ledger.UnusedSince(later)), 0)
	assert.NoError(t, ledger.touch(t.Context(), "tag"))
	assert.Equal(t, len(ledger.UnusedSince(later)), 1)
	assert.NoError(t, os.Remove(entry), os.Mkdir(entry, 0o700), ledger.touch(t.Context(), "tag"))
}
