package engine

import (
	"testing"

	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/report/transcript"
)

func TestRecordsHoldNoPathOfAToolServer(t *testing.T) {
	r := &run{plan: &plan{}, engine: &Engine{}}
	r.source.Repo = "/srv/repo"
	r.MCPServers = map[string]request.MCPServer{"files": {Dir: "/opt/tools", Args: []string{"--root", "/srv/wiki", "/srv/repo/docs"}}}
	got := transcript.NewCleaner(&r.secrets, r.origin().Paths).Text("--root /opt/tools/a.js /srv/wiki/b.md /srv/repo/docs/c.md")
	if want := "--root [mcp]/a.js [mcp]/b.md [repo]/docs/c.md"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
