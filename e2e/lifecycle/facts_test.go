package lifecycle

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

func TestWhatIsRememberedOfPodmanIsDroppedOnceItFailsARun(t *testing.T) {
	w := world.Parallel(t)
	if w.Engine.Runtime != "podman" {
		t.Skip("Docker is asked each time")
	}
	w.Run(w.Adapter, "finish done").Want(event.Success, "")
	files, err := filepath.Glob(filepath.Join(w.State, "engines", "*"))
	if err != nil || len(files) != 1 {
		t.Fatal(files, err)
	}
	facts, err := os.ReadFile(files[0])
	assert.NoError(t, err)
	otherArch := strings.NewReplacer(`"amd64"`, `"arm64"`, `"arm64"`, `"amd64"`)
	assert.NoError(t, os.WriteFile(files[0], []byte(otherArch.Replace(string(facts))), 0o600))
	w.Run(w.Adapter, "finish done").Want(event.Failure, event.ReasonSandbox)
	w.Run(w.Adapter, "finish done").Want(event.Success, "")

	assert.NoError(t, os.WriteFile(files[0], facts[:len(facts)/2], 0o600))
	w.Run(w.Adapter, "finish done").Want(event.Success, "")
}
