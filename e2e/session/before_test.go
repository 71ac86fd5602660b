package session_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

func TestSetupRunsInsideThePerimeterWithNoKey(t *testing.T) {
	w, adapter := newAgent(t, auth)
	w.Env["AGENT_KEY"] = key
	run := succeed(t, w.Run(
		"--setup", `echo "key=$AGENT_KEY" > deps; echo installing; wget -q http://blocked.test/ || true`,
		"--setup", `sleep 600 & echo $! > /tmp/server`,
		adapter, `kill -0 $(cat /tmp/server) && finish $(cat deps)`), "key=")
	if egress := world.Bodies[*event.Egress](run); len(egress) != 1 || egress[0].Allowed || !strings.Contains(run.Stdout, `"phase":"setup","detail":"installing"`) {
		t.Errorf("want the refusal and the output as events\n%s", run)
	}
}

func TestFailedSetupLaunchesNothing(t *testing.T) {
	w, adapter := newAgent(t, "")
	run := w.Run("--setup", "echo made > made; echo no such package; exit 3", "--setup", "touch second", adapter, "touch ran").Want(event.Failure, event.ReasonSetup)
	if run.Code != 125 || !strings.Contains(run.Stderr, "status 3") || run.Result.StderrTail != "no such package\n" || run.Result.Changes.Files != 1 {
		t.Errorf("exit %d\n%s", run.Code, run)
	}
	w.Run("--timeout", "1s", "--setup", "sleep 600", adapter, "finish ok").Want(event.BudgetExceeded, event.ReasonWallClock)
}

func TestPreflight(t *testing.T) {
	w, adapter := newAgent(t, auth)
	check := func(code int, wants []string, args ...string) {
		t.Helper()
		output := w.Paddock(append([]string{"preflight"}, args...)...)
		for _, want := range wants {
			if !strings.Contains(strings.Join(strings.Fields(output.Stdout), " "), want) || output.Code != code {
				t.Errorf("%q: want %q and exit %d: %+v", args, want, code, output)
			}
		}
	}
	check(125, []string{"failed credential: agent has no credential: set AGENT_KEY", "ok version: 2.4.1"}, adapter)
	w.Env["AGENT_KEY"] = key
	check(0, []string{"ok credential: api_key, from AGENT_KEY", "ok engine: " + w.Engine.Runtime, "ok image: sha256:", "ok limits: memory", "ok binary: sh"}, adapter)
	check(125, []string{"failed version:"}, "--version-constraint", "<2", adapter)
	check(125, []string{"failed image:"}, "--image", "localhost/absent", adapter)
	check(125, []string{"failed binary:"}, "--image", testrig.BusyboxImage(t), "echo")
	check(0, []string{"ok version: 2.4.1", "there is no container"}, "--runtime", "host", adapter)
	if limited := w.Run("--pids", "100", adapter, "finish ok"); w.Engine.Enforces("pids") {
		succeed(t, limited, "ok")
		check(0, []string{"pids holds"}, "--pids", "100", adapter)
	} else {
		limited.WantLimitsRefused()
		check(125, []string{"failed limits:"}, "--pids", "100", adapter)
	}
	w.Must("rm", "last")
	for _, dir := range []string{"runs", "work", "active", "sessions"} {
		if left, _ := filepath.Glob(filepath.Join(w.State, dir, "*")); len(left) > 0 {
			t.Errorf("preflight left %q", left)
		}
	}
}
