package watching_test

import (
	"fmt"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

func TestTheResultHasWhatASummaryNeeds(t *testing.T) {
	w := world.New(t)
	task := "append z.txt one\nappend z.txt two\n"
	for i := range 21 {
		task += fmt.Sprintf("append %02d.txt one\n", i)
	}
	result := w.Run("--workdir", w.Repo, "echo", task).Want(event.Success, "").Result

	changes, last := result.Changes, event.FileStat{Path: "z.txt", Kind: "added", Insertions: 2}
	if changes.Files != 22 || len(changes.Largest) != 20 || changes.Largest[19] != last || !changes.InPlace || result.Duration <= 0 {
		t.Errorf("changes %+v after %v seconds", changes, result.Duration)
	}
	// Where no limit holds, the cgroup that init sees is someone else's.
	memory, peak := result.Limits.Memory, float64(result.PeakMemoryBytes)
	assert.Equal(t, memory.Enforced, w.Engine.Enforces("memory"), "the memory limit is enforced")
	if memory.Enforced && (peak < 1<<20 || peak > memory.Value) || !memory.Enforced && peak != 0 {
		t.Errorf("a peak of %v under %+v", peak, memory)
	}
}
