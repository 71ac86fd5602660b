// Package settings tests that defaults from the settings files reach a real run.
package settings

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

func TestDefaultsReachARun(t *testing.T) {
	w := world.New(t)
	site := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(out, "page") }))
	defer site.Close()
	address := site.Listener.Addr().String()

	// echo's own image has no shell, so its setup can only work on the base.
	w.Env["MINE"] = "passed"
	w.Write(w.Home, ".config/paddock/settings.yaml", fmt.Sprintf(`
runtime: %s
env: {A: user, B: user, C: user}
pass_env: [MINE]
limits: {disk: 2g}
`, w.Engine.Runtime))
	w.Write(w.Repo, "paddock.yaml", fmt.Sprintf(`
base_image: %s
env: {B: repo, C: repo}
setup:
  - echo $A $B $C $MINE $(wget -Y off -qO- http://localhost:5432/) >>seen.txt
allow: ["%s"]
forward: ["5432:%[2]s"]
limits: {disk: 1g}
`, testrig.BusyboxImage(t), address))
	w.Must("settings", "approve", "--yes")

	run := w.Run("--env", "C=flag", "echo", "write paddock.yaml allow: [example.com]").Want(event.Success, "")
	assert.Contains(t, run.Diff(), "+user repo flag passed page\n")
	assert.Contains(t, w.Must("explain", address), "is allowed", "paddock.yaml:6")
	if disk := run.Result.Limits.Disk; disk == nil || disk.Value != 1<<30 {
		t.Errorf("the disk limit is %+v", disk)
	}
	if flagged := run.Result.Changes.Flagged; len(flagged) != 1 || flagged[0].Path != "paddock.yaml" {
		t.Errorf("flagged: %+v", flagged)
	}

	// The resume is on the inherited base, with the repository's file and not the harness's.
	assert.Contains(t, w.Run("--resume", "last", "echo", "hello").Want(event.Success, "").Diff(), "+user repo repo passed page\n")

	// An adapter that builds nothing runs as it would with no base image.
	other := w.Run(w.Shell(""), "finish $(wget -qO- "+site.URL+")").Want(event.Success, "")
	assert.Contains(t, other.Stderr, "cannot be built on another: base_image", "goes with it: setup")
	assert.Contains(t, other.Result.Output, "page")
	egress := world.Bodies[*event.Egress](other)
	if len(egress) != 1 || egress[0].Rule != address {
		t.Errorf("egress: %v", other)
	}
}
