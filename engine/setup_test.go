package engine

import (
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

func TestVersionConstraint(t *testing.T) {
	u := newRigFor(t, agent+auth)
	u.variables["AGENT_KEY"] = key
	u.run("finish ok", with(`"version_constraint": ">=2.1, <3"`)).wantOutput("ok")
	old := u.run("touch ran", with(`"version_constraint": ">=2.5"`)).wantUnlaunched(event.ReasonVersion)
	assert.Contains(t, old.result.Detail, "version 2.4.1")
	assert.Absent(t, u.State, "work", old.id)
	u.wantRefusal(request.ErrInvalid, "not a version constraint", with(`"version_constraint": "new"`))
	u.wantRefusal(request.ErrInvalid, "cannot tell its version", with(`"version_constraint": ">=1", "adapter": %q`, u.approve(u.ShellYAML(""))))
}

func TestPlaceholderKeyLeavesSetupItsEnvironment(t *testing.T) {
	u := newRigFor(t, agent+auth)
	u.variables["AGENT_KEY"] = "local" // as in /usr/local/bin and localhost
	u.run(`finish $(cat seen)`, with(`"setup": ["echo $NO_PROXY > seen"]`)).wantOutput("localhost,127.0.0.1,::1,0.0.0.0,::,paddock")
}

func TestSetupGetsNoKeyAndStopsAtItsFirstFailure(t *testing.T) {
	u := newRigFor(t, agent+auth)
	run := u.run("touch ran", with(`"env": {"AGENT_KEY": %q}, "setup": ["touch made; echo key=${AGENT_KEY:+set}; exit 3", "touch second"]`, key))
	result := run.wantUnlaunched(event.ReasonSetup).result
	assert.Contains(t, result.Detail, "status 3")
	assert.Equal(t, result.StderrTail, "key=\n")
	assert.Equal(t, result.Changes.Files, 1)
}
