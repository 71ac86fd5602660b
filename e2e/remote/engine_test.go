// Package remote_test runs the real paddock on engines that do not share its files.
package remote_test

import (
	"net/http"
	"net/url"
	"regexp"
	"testing"

	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

// remoteUser's engine cannot share the test's files. Nothing tells paddock so.
func remoteUser(t *testing.T) *world.World {
	if engine := testrig.Engine(t); engine.Runtime == "kubernetes" {
		t.Skip("e2e/cluster covers a cluster")
	} else if !engine.Copied {
		t.Skip("this engine shares the test's files")
	}
	return world.Parallel(t)
}

// sayVolume is for a script. It gives the name of the volume that the workspace is in.
const sayVolume = `say volume-$(grep ' /workspace ' /proc/self/mountinfo | grep -o '[0-9a-f]\{64\}' | head -1); `

var saidVolume = regexp.MustCompile(`volume-([0-9a-f]{64})`)

// left lists what the engine still has of a run that has ended, and whose script had sayVolume.
func left(t *testing.T, w *world.World, run *world.Run) (paths []string) {
	t.Helper()
	volume := saidVolume.FindStringSubmatch(run.Stdout)
	if volume == nil {
		t.Fatalf("the workspace was not in a volume\n%s", run)
	}
	name := url.PathEscape("paddock-" + run.ID)
	for _, path := range []string{"/containers/" + name + "/json", "/containers/" + name + "-stage/json", "/volumes/" + volume[1]} {
		if w.Engine.API(t, http.MethodGet, path, nil) != http.StatusNotFound {
			paths = append(paths, path)
		}
	}
	return paths
}

func wantNothingLeft(t *testing.T, w *world.World, run *world.Run) {
	t.Helper()
	if paths := left(t, w, run); paths != nil {
		t.Errorf("left on the engine: %v", paths)
	}
}
