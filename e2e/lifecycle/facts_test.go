package lifecycle

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
)

func TestWhatIsRememberedOfPodmanIsDroppedOnceItFailsARun(t *testing.T) {
	u := newUser(t)
	if u.Engine.Runtime != "podman" {
		t.Skip("Docker is asked each time")
	}
	u.Run(u.shell, "finish done").Want(event.Success, "")
	files, err := filepath.Glob(filepath.Join(u.State, "engines", "*"))
	if err != nil || len(files) != 1 {
		t.Fatal(files, err)
	}
	facts, err := os.ReadFile(files[0])
	must(t, err)
	must(t, os.WriteFile(files[0], []byte(strings.Replace(string(facts), `"SeccompEnabled":true`, `"SeccompEnabled":false`, 1)), 0o600))
	u.Run(u.shell, "finish done").Want(event.Failure, event.ReasonSandbox)
	u.Run(u.shell, "finish done").Want(event.Success, "")

	must(t, os.WriteFile(files[0], facts[:len(facts)/2], 0o600))
	u.Run(u.shell, "finish done").Want(event.Success, "")
}
