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
	"syscall"
	"testing"

	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

// These sockets answer only a ping, so a mount that got through would reach nothing.
func TestUnsafeMountsAreRefused(t *testing.T) {
	t.Parallel()
	w, dir := world.WithoutEngine(t), testrig.TempDir(t)
	for _, name := range []string{"used/engine.sock", "runtime/podman/podman.sock"} {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		listener, err := net.Listen("unix", filepath.Join(dir, name))
		check(t, err)
		server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !strings.HasSuffix(r.URL.Path, "/_ping") {
				http.NotFound(w, r)
			}
		})}}
		server.Start()
		t.Cleanup(server.Close)
	}
	check(t, os.Symlink("used", dir+"/link"))
	check(t, os.Link(dir+"/used/engine.sock", dir+"/alias"))
	w.Env["DOCKER_HOST"], w.Env["XDG_RUNTIME_DIR"] = "unix://"+dir+"/link/engine.sock", dir+"/runtime"
	delete(w.Env, "CONTAINER_HOST")
	shell := w.Shell("")
	refused := func(exposed string, args ...string) {
		t.Helper()
		run := w.Run(append(args, "true")...)
		equal(t, run.Code, 2)
		holds(t, run.Stderr, exposed, "--allow-unsafe-mounts")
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
	u := newUser(t)
	u.Write(u.Home, "note", "from home")
	run, out := u.sh("cat /data/note", "--mount", u.Home+":/data", "--allow-unsafe-mounts")
	equal(t, out, "from home")
	equal(t, run.Warned("exposes your home directory"), true)

	run = u.start("true", "--mount", ".git:/data:rw", "--allow-unsafe-mounts").Wait()
	equal(t, run.Code, 2)
	holds(t, run.Stderr, "mount it ro")
}

func TestFlaggedFiles(t *testing.T) {
	u := newUser(t)
	run, _ := u.sh(`mkdir -p .vscode web; for i in $(seq 30); do echo >.vscode/$i; done
echo >web/.envrc; echo >web/main.go; ln -s web .github`)
	equal(t, len(run.Result.Changes.Flagged), 22)
	holds(t, flaggedPaths(run), ".github ", " web/.envrc")
	equal(t, run.Warned("32 of the changed files"), true)
}

func TestFlaggedFilesIncludeIgnoredOnesInPlace(t *testing.T) {
	u := newUser(t)
	u.Write(u.Repo, ".gitignore", ".envrc\n.env\n.vscode/\n")
	u.Write(u.Repo, ".env", "the user's own\n")
	u.Write(u.Repo, ".vscode/settings.json", "{}\n")
	run, _ := u.sh("echo >.envrc; echo >.vscode/tasks.json", "--workdir", u.Repo)
	equal(t, flaggedPaths(run), ".envrc .vscode/tasks.json")
}

func TestFlaggedFilesOfARecoveredRun(t *testing.T) {
	u := newUser(t)
	run := u.Start(u.Shell(""), "echo >.envrc; say written; sleep 600")
	run.Await(`"text":"written"`)
	check(t, syscall.Kill(u.PluginOf(run.Cmd.Process.Pid), syscall.SIGKILL))
	run.Wait()
	holds(t, u.Paddock("logs", "-f", "--json", run.ID).Stdout, "plugin_lost", `"flagged":[{"path":".envrc"`)
}

func flaggedPaths(run *world.Run) string {
	var paths []string
	for _, flagged := range run.Result.Changes.Flagged {
		paths = append(paths, flagged.Path)
	}
	slices.Sort(paths)
	return strings.Join(paths, " ")
}
