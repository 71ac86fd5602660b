package engine

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/engine/internal/plan"
	"github.com/paddock-run/paddock/engine/internal/sandbox"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

func TestAnEscapedPasswordInAURLIsASecret(t *testing.T) {
	const short, long, proxy, tool = "pg://me:p%40ss@db.test", "pg://me:long$pass%2fword@db.test/a@b", "me:proxy%20pass@proxy.test", "pg://me:tool%2fpass@db.test"
	u := newRig(t, "", `stdin: "{task.statement}"`, "stdin: \"{task.statement}\"\n    env: {TOOLS: \"{task.mcp_url}\"}")
	described, err := u.engine.DryRun(t.Context(), u.request(long+" "+proxy+" "+tool, func(req *request.Request) {
		req.Env, req.Caller.Proxy = map[string]string{"A": short, "B": long}, &request.Proxy{HTTP: proxy}
		req.MCPServers = map[string]request.MCPServer{"db": {Command: "/bin/true", Args: []string{tool}, Dir: u.Home}}
	}))
	assert.NoError(t, err)
	assert.Equal(t, strings.Count(described.Stdin, "me:[redacted]@"), 3, described.Stdin)
	assert.Equal(t, slices.Contains(described.Env, "A=pg://me:[redacted]@db.test"), true, fmt.Sprint(described.Env))
}

func TestADryRunDescribesTheContainerThatARunGetsAndWritesNothing(t *testing.T) {
	u, dir := newBrokered(t), testrig.TempDir(t)
	edits := []edit{serveModel(t, answers(0)), with(`"max_turns": 7, "pids": 64, "allow": ["a.test"], "mounts": [{"source": %q, "target": "/data"}]`, dir)}
	unchanged := assert.Freeze(t, u.State)
	described, err := u.engine.DryRun(t.Context(), u.request("finish ok", edits...))
	assert.NoError(t, err)
	unchanged()
	assert.Equal(t, described.Budget.MaxTurns, 7)
	assert.Equal(t, described.Commit, testrig.Git(t, u.Repo, "rev-parse", "HEAD"))
	assert.Contains(t, fmt.Sprint(described.Env, described.Auth, *described.Egress), "MODEL_KEY=[redacted]", "from MODEL_KEY", "http://gateway.test:", "a.test", "gateway.test:127.0.0.1")

	var spec container.Spec
	u.runtime.OnStart = func(started container.Spec) error { spec = started; return nil }
	run := u.run("finish ok", edits...).wantOutput("ok")
	assert.Equal(t, described.Limits, request.PlannedLimits{MemoryBytes: spec.Limits.MemoryBytes, Pids: spec.Limits.Pids, ShmBytes: spec.ShmBytes})
	var mounts []request.Mount
	for _, mount := range spec.Mounts {
		if !strings.HasPrefix(mount.Source, filepath.Join(u.State, "cache")) { // the history's pack is not known before the checkout
			mounts = append(mounts, request.Mount{Source: strings.Replace(mount.Source, run.id, "RUN", 1), Target: mount.Target, Writable: !mount.ReadOnly})
		}
	}
	assert.Equal(t, fmt.Sprint(described.Mounts), fmt.Sprint(mounts))
}

func TestADryRunWarnsOfWhatWouldFail(t *testing.T) {
	u := newRigFor(t, agent+auth)
	described, err := u.engine.DryRun(t.Context(), u.request("finish ok", with(`"caller": {"engine_error": "no engine was found"}`)))
	assert.NoError(t, err)
	assert.Contains(t, fmt.Sprint(described.Warnings), "would fail: agent has no credential", "would fail: no engine was found")
	described, err = u.engine.DryRun(t.Context(), u.request("finish ok", onHost))
	assert.NoError(t, err)
	if described.Runtime != plan.Host || described.Egress != nil || !slices.Contains(described.Warnings, sandbox.HostWarning) {
		t.Errorf("on the host: %+v", described)
	}
}
