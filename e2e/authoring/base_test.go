package authoring_test

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

func TestAUsersAdapterFollowsItsBaseImage(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	head, _, _ := strings.Cut(block(t, "draft.yaml"), "  event_map:")
	w.Write(w.Repo, "adapters/tally.yaml", head+block(t, "rules.yaml"))
	w.Write(w.Repo, "harness/tally", strings.Replace(block(t, "tally"), "if wc ", "if /own/wc ", 1))
	w.Write(w.Repo, "harness/Dockerfile", block(t, "Dockerfile")) // its own base is not in the engine
	expect(t, w, 0, "adapters approve --yes tally")

	const base = "localhost/paddock-test/own-wc:1"
	for range 2 { // the second time, the same name is another image
		answer := rand.Text()
		testrig.BuildImage(t, base, "FROM "+testrig.BusyboxImage(t)+"\nCOPY wc /own/\n",
			map[string]string{"wc": "#!/bin/sh\necho " + answer + "\n"})
		if run := w.Run("--base-image", base, "tally", "README.md").Want(event.Success, ""); run.Result.Output != "Lines: "+answer {
			t.Errorf("the answer did not come from the base's present wc, which says %s\n%s", answer, run)
		}
	}

	expect(t, w, 2, "run --base-image "+base+" --image "+base+" tally README.md", "--image alone")
	expect(t, w, 2, "run --base-image "+base+" --runtime host tally README.md", "--base-image")
	expect(t, w, 2, "run --base-image "+base+" "+w.Shell("")+" true", "needs an adapter that builds its image")
}
