package engine

import (
	"errors"
	"testing"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/internal/link"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

func TestAPreflightSaysAllThatIsWrongAndLeavesNothing(t *testing.T) {
	u := newRigFor(t, agent+auth)
	inOrder(t, u.preflight(), "failed credential: agent has no credential: set AGENT_KEY", "ok engine: docker fake\n", "ok image: sha256:",
		"ok limits: memory holds, pids holds\n", "ok binary: sh\n", "ok version: 2.4.1\n")
	u.variables["AGENT_KEY"] = key
	inOrder(t, u.preflight(with(`"version_constraint": "<2"`)), "ok credential: api_key, from AGENT_KEY", "ok binary", "failed version: agent is version 2.4.1")
	assert.Contains(t, u.preflight(onHost), "there is no container", "ok version")
	assert.Contains(t, u.preflight(with(`"adapter": %q`, u.approve(u.ShellYAML("", "- sh\n", "- no-such-program\n")))), "failed binary")

	u.runtime.OnReady = func(r *link.Ready) { r.Limits.Pids = 0 }
	assert.Contains(t, u.preflight(), "memory holds, pids is not enforced")
	assert.Contains(t, u.preflight(with(`"pids": 64`)), "failed limits")
	u.runtime.OnStart = func(container.Spec) error { return errors.New("refused " + key) }
	assert.Contains(t, u.preflight(), "failed sandbox: refused [redacted]")
	u.wantEmpty("runs", "work", "active", "sessions")
}

func TestAPreflightRunsNoSetupAndCountsTheTools(t *testing.T) {
	u := newToolUser(t)
	report := u.preflight(u.toolServer(), with(`"setup": ["touch %s/ran"]`, u.Home))
	assert.Contains(t, report, "ok mcp: tools offered: 4")
	assert.Lacks(t, report, "failed")
	assert.Absent(t, u.Home, "ran")
}
