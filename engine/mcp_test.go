package engine

import (
	"slices"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

const (
	// takesMCP goes in an adapter's launch.
	takesMCP = "    env: {URL: \"{task.mcp_url}\", CONFIG: \"{task.mcp_config}\"}\n"
	// callTool is a shell function that takes a tool and a text, and prints the answer and its status.
	callTool = `tool() { curl -qs --noproxy '*' -w ' %{http_code}\n' -H 'Content-Type: application/json' -H 'Accept: application/json, text/event-stream' ` +
		`-d '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"'$1'","arguments":{"text":"'$2'"}}}' "$URL"; }; `
)

func newToolUser(t *testing.T) *rig { return newRig(t, "", "  launch:\n", "  launch:\n"+takesMCP) }

// toolServer offers the tools of package tools, as "host".
func (u *rig) toolServer() edit {
	return with(`"mcp_servers": {"host": {"command": %q, "dir": %q}}`, testrig.Binary(u.t, "toolserver"), u.Repo)
}

// wantCalls checks each call's tool and outcome, and that it started after the harness did.
func (f *followed) wantCalls(want ...string) {
	f.rig.t.Helper()
	var got []string
	open, started := map[string]string{}, false
	for _, e := range f.events {
		started = started || e.Body.Type() == "started"
		call, ok := e.Body.(*event.ToolCall)
		if !ok || e.Source != event.FromPaddock || !started {
			continue
		}
		if call.Status == "" {
			open[call.ID] = call.Tool
		} else {
			got = append(got, open[call.ID]+" "+call.Status)
		}
	}
	if !slices.Equal(got, want) || len(open) != len(want) {
		f.rig.t.Errorf("calls %q, want %q\n%s", got, want, f)
	}
}

func TestCancelEndsACallBeforeTheResult(t *testing.T) {
	u := newToolUser(t)
	run := u.start(callTool+"tool host__wait", u.toolServer(), with(`"grace": "1ms"`))
	run.await(`"tool":"host__wait"`)
	run.cancel().wantCalls("host__wait error")
}

func TestServerThatDoesNotStart(t *testing.T) {
	u := newToolUser(t)
	broken := with(`"mcp_servers": {"broken": {"command": "/bin/sh", "args": ["-c", "echo the token $API_TOKEN has expired >&2"], "env": {"API_TOKEN": %q}, "dir": %q}}`, key, u.Repo)
	want := []string{"the MCP server broken did not start", "the token [redacted] has expired"}
	assert.Contains(t, u.run("true", broken).wantUnlaunched(event.ReasonMCP).result.Detail, want...)
	assert.Contains(t, u.preflight(broken), append(want, "failed mcp")...)
}

func TestToolsOnTheHost(t *testing.T) {
	u := newToolUser(t)
	run := u.run(callTool+`{ cut -c1-60 "$CONFIG"; tool host__echo hello; URL=${URL%/*/mcp}/mcp; tool host__echo guessed; } >out.txt; finish ok`, u.toolServer(), onHost)
	assert.Contains(t, run.wantOutput("ok").diff(), "mcpServers", "echoed: hello", " 404\n")
	assert.Lacks(t, run.diff(), "guessed")
	run.wantCalls("host__echo ok")
}

func TestWorkdirAroundAServerWarns(t *testing.T) {
	u := newToolUser(t)
	u.run("finish ok", u.toolServer(), inWorkdir(u.Repo)).wantOutput("ok").wantWarning("inside --workdir")
}
