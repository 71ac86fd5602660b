package engine

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/request"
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
