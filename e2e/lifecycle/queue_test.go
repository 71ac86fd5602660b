package lifecycle

import (
	"strings"
	"testing"

	"github.com/paddock-run/paddock/internal/testrig/world"
)

func TestACapThatIsNoNumberIsRefused(t *testing.T) {
	w := world.Parallel(t)
	w.Env["PADDOCK_MAX_RUNS"] = "many"
	if output := w.Paddock("run", w.Adapter, "finish done"); output.Code == 0 || !strings.Contains(output.Stderr, "PADDOCK_MAX_RUNS") {
		t.Errorf("got %+v", output)
	}
}
