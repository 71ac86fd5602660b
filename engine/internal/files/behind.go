package files

import (
	"encoding/json"
	"os"
	"time"

	"github.com/paddock-run/paddock/engine/internal/recorder"
	"github.com/paddock-run/paddock/internal/link/mirror"
	"github.com/paddock-run/paddock/internal/state/runstore"
)

// While a remote run may have changes that are not yet copied back, behindFile exists among its files.
// It lists the directories, and its modification time is that of the last copy.
const behindFile = "behind"

func markBehind(run *runstore.Run, dirs []string) error {
	listing, _ := json.Marshal(dirs)
	return os.WriteFile(run.Path(behindFile), listing, 0o600)
}

// AsOf is for a sandbox that has ended. If its last changes did not come back, AsOf warns of that, removes
// the half-copied files, and returns the time up to which the rest are whole. Otherwise it returns zero.
func AsOf(events *recorder.Recorder) time.Time {
	name := events.Journal.Path(behindFile)
	info, err := os.Stat(name)
	if err != nil {
		return time.Time{}
	}
	var dirs []string
	listing, _ := os.ReadFile(name)
	_ = json.Unmarshal(listing, &dirs) // half a list means that nothing was pulled
	for _, dir := range dirs {
		mirror.RemovePart(dir, partName(events.Journal.ID))
	}
	asOf := info.ModTime().UTC().Truncate(time.Second)
	events.Warn("the sandbox's last changes did not come back: the files are as of %s, and later work may be missing", asOf.Format(time.RFC3339))
	return asOf
}
