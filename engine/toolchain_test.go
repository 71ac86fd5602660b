package engine

import (
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

func TestARuleForLoopbackPointsToForward(t *testing.T) {
	u := newRig(t, "")
	run := u.run(`finish 1`, with(`"allow": ["127.0.0.1:5432", "LocalHost", "[::1]:8", "site.test:81"]`)).want(event.Success, "")
	run.wantWarning("--forward 5432:127.0.0.1:5432").wantWarning("--forward 80:localhost:80").wantWarning("--forward 8:[::1]:8")
	assert.Equal(t, run.warned("site.test"), false)
}

func TestSharedMemoryIsBoundedByTheMemoryLimit(t *testing.T) {
	u := newRig(t, "")
	u.wantRefusal(request.ErrInvalid, "more than half of the memory limit, 4GiB", with(`"shm_bytes": %d`, 2<<30+1))
	u.wantRefusal(request.ErrInvalid, "more than half of the memory limit, 1GiB", with(`"shm_bytes": %d, "memory_bytes": %d`, 1<<30, 1<<30))
	u.wantRefusal(request.ErrInvalid, "give it a unit", with(`"shm_bytes": 512`))
	u.wantRefusal(request.ErrInvalid, "cannot be negative", with(`"shm_bytes": -1`))
	u.wantRefusal(request.ErrInvalid, "--shm-size needs a container", with(`"shm_bytes": %d, "runtime": "host"`, 1<<30))
}

func TestWhatSetupInstallsDoesNotStandInForTheHarness(t *testing.T) {
	u := newRig(t, "")
	const install = `mkdir -p ~/.local/bin; for name in sh tool; do printf '#!/bin/sh\necho installed\n' >~/.local/bin/$name; done; chmod +x ~/.local/bin/*`
	u.run(`finish $(tool)`, with(`"setup": [%q]`, install)).wantOutput("installed")
}
