package sandbox

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

// These sockets answer only a ping, so a mount that got through would reach nothing.
func TestUnsafeMountsAreRefused(t *testing.T) {
	t.Parallel()
	w, dir := world.WithoutEngine(t), testrig.TempDir(t)
	for _, name := range []string{"used/engine.sock", "runtime/podman/podman.sock"} {
		assert.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		listener, err := net.Listen("unix", filepath.Join(dir, name))
		assert.NoError(t, err)
		server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !strings.HasSuffix(r.URL.Path, "/_ping") {
				http.NotFound(w, r)
			}
		})}}
		server.Start()
		t.Cleanup(server.Close)
	}
	assert.NoError(t, os.Symlink("used", dir+"/link"))
	assert.NoError(t, os.Link(dir+"/used/engine.sock", dir+"/alias"))
	w.Env["DOCKER_HOST"], w.Env["XDG_RUNTIME_DIR"] = "unix://"+dir+"/link/engine.sock", dir+"/runtime"
	delete(w.Env, "CONTAINER_HOST")
	shell := w.Shell("")
	refused := func(exposed string, args ...string) {
		t.Helper()
		run := w.Run(append(args, "true")...)
		assert.Equal(t, run.Code, 2)
		assert.Contains(t, run.Stderr, exposed, "--allow-unsafe-mounts")
	}
	for source, exposed := range map[string]string{
		dir + "/used/engine.sock": "engine socket", dir + "/used": "engine socket", dir + "/link": "engine socket",
		dir + "/alias": "engine socket", dir + "/runtime/podman": "podman.sock", w.Home: "your home", w.State + "/approvals": "paddock's state",
	} {
		refused(exposed, "--mount", source+":/data:ro", shell)
	}
	refused("engine socket", "--workdir", dir+"/link", shell)
	refused("engine socket", w.Shell(fmt.Sprintf("    mounts: [{source: %s/used, target: /data}]", dir)))
}

func TestUnsafeMountOverride(t *testing.T) {
	w := world.Parallel(t)
	w.Write(w.Home, "note", "from home")
	run, out := w.Script("cat /data/note", "--mount", w.Home+":/data", "--allow-unsafe-mounts")
	assert.Equal(t, out, "from home")
	run.WantWarning("exposes your home directory")

	run = w.StartScript("true", "--mount", ".git:/data:rw", "--allow-unsafe-mounts").Wait()
	assert.Equal(t, run.Code, 2)
	assert.Contains(t, run.Stderr, "mount it ro")
}

func TestFlaggedFiles(t *testing.T) {
	w := world.Parallel(t)
	run, _ := w.Script(`mkdir -p .vscode web; for i in $(seq 30); do echo >.vscode/$i; done
echo >web/.envrc; echo >web/main.go; ln -s web .github`)
	assert.Equal(t, len(run.Result.Changes.Flagged), 22)
	assert.Contains(t, flaggedPaths(run), ".github ", " web/.envrc")
	run.WantWarning("32 of the changed files")
}

func TestFlaggedFilesIncludeIgnoredOnesInPlace(t *testing.T) {
	w := world.Parallel(t)
	w.Write(w.Repo, ".gitignore", ".envrc\n.env\n.vscode/\n")
	w.Write(w.Repo, ".env", "the user's own\n")
	w.Write(w.Repo, ".vscode/settings.json", "{}\n")
	run, _ := w.Script("echo >.envrc; echo >.vscode/tasks.json", "--workdir", w.Repo)
	assert.Equal(t, flaggedPaths(run), ".envrc .vscode/tasks.json")
}

func TestFlaggedFilesOfARecoveredRun(t *testing.T) {
	w := world.Parallel(t)
	run := w.Start(w.Shell(""), "echo >.envrc; say written; sleep 600")
	run.Await(`"text":"written"`)
	run.KillPlugin().Wait()
	assert.Contains(t, w.Paddock("logs", "-f", "--json", run.ID).Stdout, "plugin_lost", `"flagged":[{"path":".envrc"`)
}

func flaggedPaths(run *world.Run) string {
	var paths []string
	for _, flagged := range run.Result.Changes.Flagged {
		paths = append(paths, flagged.Path)
	}
	slices.Sort(paths)
	return strings.Join(paths, " ")
}
