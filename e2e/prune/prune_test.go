// Package prune_test covers the removal of images, on an engine that has other users.
package prune_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

const adapterText = `apiVersion: swarmkit/v1
kind: ExecutorAdapter
metadata: {id: prunable, name: Prunable, description: Runs its task as a shell script.}
spec:
  launch:
    command: [sh, -c, 'eval "$(cat)"; echo ''{"type":"done"}''']
    stdin: "{task.statement}"
  stream: {format: jsonl}
  event_map:
    - when: {type: done}
      emit: [{event: result, with: {status: success, output: done}}]
  sandbox:
    kind: container
    build:
      dockerfile_inline: |
        FROM %s
        ENV UNIQUE=%s
provenance: {authored_by: human, version: 1.0.0}
`

func TestPruneRemovesOnlyIdleImagesThatItBuilt(t *testing.T) {
	builder, other := world.New(t), world.New(t)
	text := fmt.Sprintf(adapterText, testrig.BusyboxImage(t), rand.Text())
	adapter, othersAdapter := builder.Approve(text), other.Approve(text)
	prune := func(w *world.World, want string, args ...string) {
		t.Helper()
		got := ""
		for line := range strings.Lines(w.Must(append([]string{"prune", "--older-than"}, args...)...)) {
			if verb, _, ok := strings.Cut(line, " image "); ok {
				if got += verb; !strings.Contains(line, "iB with its base") {
					t.Errorf("no size in %q", line)
				}
			}
		}
		if got != want {
			t.Fatalf("prune --older-than %v: %q, want %q", args, got, want)
		}
	}
	builds := func(w *world.World, adapter string) bool {
		return strings.Contains(w.Must("adapters", "build", adapter), "building the")
	}
	age := func() {
		entries, _ := filepath.Glob(filepath.Join(builder.State, "images", "*"))
		if len(entries) != 1 || os.Chtimes(entries[0], time.Time{}, time.Now().AddDate(0, 0, -8)) != nil {
			t.Fatalf("want one image on record: %q", entries)
		}
	}

	builder.Must("adapters", "build", adapter)
	builder.Run(builder.Shell(""), "finish on an image that paddock did not build").Want(event.Success, "")
	age()
	prune(builder, "", "9d")
	prune(builder, "would remove", "7d", "--dry-run")
	if builds(builder, adapter) {
		t.Fatal("a dry run removed the image")
	}
	prune(builder, "", "7d") // that was a use

	const waits = "sleep 600"
	live := builder.Start(adapter, waits)
	live.Await(`"type":"started"`)
	prune(builder, "", "0")
	builder.Must("cancel", live.ID)
	live.Wait()

	// Only the engine knows of another state directory's container.
	live = other.Start(othersAdapter, waits)
	live.Await(`"type":"started"`)
	prune(builder, "kept", "0")
	other.Must("cancel", live.ID)
	live.Wait()
	prune(other, "", "0")

	prune(builder, "removed", "0")
	if !builds(builder, adapter) {
		t.Error("the image is still there")
	}
	prune(builder, "removed", "0")
}
