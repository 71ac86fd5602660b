// Package lifecycle tests how runs start, stop and end: through the command line and the client, on a real engine.
package lifecycle

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/world"
	"github.com/paddock-run/paddock/plugin"
)

// Tasks that do some work, say "ready", and go on until they are stopped.
const (
	forever  = `echo work > work.txt; say ready; while :; do sleep 0.1; done`
	polite   = `trap 'echo tidied > tidied.txt; exit 0' TERM; ` + forever
	stubborn = `trap 'say ignored' TERM; ` + forever
)

// homeKept looks for the file that a task left with `touch ~/private`.
func homeKept(w *world.World) (found bool) {
	_ = filepath.WalkDir(w.State, func(_ string, entry fs.DirEntry, err error) error {
		found = found || err == nil && entry.Name() == "private"
		return nil
	})
	return found
}

func awaitReady(t *testing.T, run *plugin.Run) {
	t.Helper()
	var last event.Body
	for e, err := range run.Events() {
		if assert.NoError(t, err); world.IsReady(e) {
			return
		}
		last = e.Body
	}
	t.Fatalf("the run ended early: %+v", last)
}

func wantResult(t *testing.T, result *event.Result, status event.Status, reason event.Reason) {
	t.Helper()
	if result == nil || result.Status != status || result.Reason != reason {
		t.Fatalf("want %s %s, got %.2000s", status, reason, fmt.Sprintf("%+v", result))
	}
}
