// Package world sets up a user for end-to-end tests: a home, a repository, a
// state directory and the real paddock, with nothing of the tester's environment.
package world

import (
	"bytes"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/internal/testrig"
)

// World is one user. Its fields may be changed between commands.
type World struct {
	Engine            testrig.EngineInfo
	Home, Repo, State string
	Dir               string // where commands run; at first, Repo
	Env               map[string]string
	Stdin             string
	Adapter           string            // what Script and Request run; see Parallel
	Namespace         testrig.Namespace // on a cluster, the user's own

	t testing.TB
}

// New makes a user of the engine under test, with a repository that holds README.md.
func New(t testing.TB) *World {
	t.Helper()
	engine := testrig.Engine(t)
	w := WithoutEngine(t)
	w.Engine = engine
	if engine.Runtime == "kubernetes" {
		w.joinCluster()
	} else {
		w.UseHost(engine.Host)
	}
	return w
}

// Parallel is how most tests begin: t.Parallel, then New, with the plain [World.Shell] as the Adapter.
func Parallel(t *testing.T) *World {
	t.Helper()
	t.Parallel()
	w := New(t)
	w.Adapter = w.Shell("")
	return w
}

// UseHost sends the user's commands to the engine at another address.
func (w *World) UseHost(host string) {
	delete(w.Env, "DOCKER_HOST")
	delete(w.Env, "CONTAINER_HOST")
	w.Env[map[string]string{"docker": "DOCKER_HOST", "podman": "CONTAINER_HOST"}[w.Engine.Runtime]] = host
}

// HasContainer asks the engine whether it has the run's container, running or not.
func (w *World) HasContainer(run string) bool {
	w.t.Helper()
	return w.Engine.API(w.t, http.MethodGet, "/containers/paddock-"+run+"/json", nil) != http.StatusNotFound
}

// WithoutEngine is New for commands that start no container. It names sockets
// that do not exist, so that paddock never looks for the machine's own.
func WithoutEngine(t testing.TB) *World {
	t.Helper()
	w := &World{t: t, Home: testrig.TempDir(t), Repo: testrig.NewRepo(t, map[string]string{"README.md": "# Project\n"})}
	w.Dir, w.State = w.Repo, filepath.Join(testrig.TempDir(t), "state")
	absent := "unix://" + filepath.Join(w.Home, "absent.sock")
	w.Env = map[string]string{
		"PATH": os.Getenv("PATH"), "HOME": w.Home, "PADDOCK_HOME": w.State, "TMPDIR": testrig.TempDir(t),
		"DOCKER_HOST": absent, "CONTAINER_HOST": absent,
		"GORACE": "atexit_sleep_ms=0 halt_on_error=1",
	}
	return w
}

// Command prepares a paddock command.
func (w *World) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(testrig.Binary(w.t, "paddock"), args...)
	cmd.Dir, cmd.Stdin = w.Dir, strings.NewReader(w.Stdin)
	for name, value := range w.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}

// Output is what a command printed, and its exit status.
type Output struct {
	Stdout, Stderr string
	Code           int
}

// Paddock runs a command to its end.
func (w *World) Paddock(args ...string) Output {
	w.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := w.Command(args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	code := w.status(cmd.Run())
	return Output{stdout.String(), stderr.String(), code}
}

// Must is Paddock for a command that has to succeed. It returns stdout.
func (w *World) Must(args ...string) string {
	w.t.Helper()
	output := w.Paddock(args...)
	if output.Code != 0 {
		w.t.Fatalf("paddock %q: exit %d\n%s%s", args, output.Code, output.Stdout, output.Stderr)
	}
	return output.Stdout
}

func (w *World) status(err error) int {
	w.t.Helper()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	} else if err != nil {
		w.t.Fatal(err)
	}
	return 0
}

// Write makes a file, and the directories above it, and returns its path.
func (w *World) Write(dir, name, content string) string {
	w.t.Helper()
	path := filepath.Join(dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
		w.t.Fatal(err)
	}
	return path
}

// Approve saves an adapter outside the repository, approves it, and returns its path.
func (w *World) Approve(adapter string) string {
	w.t.Helper()
	path := w.Write(testrig.TempDir(w.t), "adapter.yaml", adapter)
	w.Must("adapters", "approve", "--yes", path)
	return path
}
