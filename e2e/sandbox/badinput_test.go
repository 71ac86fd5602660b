package sandbox

import (
	"debug/elf"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

// refused wants one message with these parts, and nothing left of the attempt.
func refused(t *testing.T, w *world.World, run *world.Run, code int, parts ...string) {
	t.Helper()
	if run.Code != code || strings.Count("\n"+run.Stderr, "\npaddock: ") != 1 {
		t.Errorf("want exit %d and one message, got %d\n%s", code, run.Code, run)
	}
	assert.Contains(t, run.Stderr, parts...)
	assert.Equal(t, run.ID == "", code == 2) // only an invalid request makes no run
	if run.ID != "" && w.HasContainer(run.ID) {
		t.Error("the container is left")
	}
	noCheckoutOrHome(t, w)
}

func noCheckoutOrHome(t *testing.T, w *world.World) {
	t.Helper()
	for name := range assert.Snapshot(t, filepath.Dir(w.State)) {
		if base := filepath.Base(name); base == "README.md" || base == "home" || base == "sandbox" || base == "workspace" {
			t.Errorf("%s is left", name)
		}
	}
	assert.Equal(t, len(assert.Snapshot(t, w.Env["TMPDIR"])), 1)
}

func TestBadInput(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		flags string
		code  int
		fix   string
	}{
		"no such image":        {"--image localhost/paddock-test/absent", 125, "build or load it"},
		"malformed image":      {"--image No:Such:Image", 2, "No:Such:Image"},
		"no such ref":          {"--base-ref absent", 2, "give --base-ref a branch"},
		"not a repository":     {"--repo {dir}", 2, "--workdir"},
		"missing mount source": {"--mount {dir}/absent:/data", 2, "create it"},
		"directory over file":  {"--mount {dir}:/workspace/README.md", 125, "choose another path"},
		"inside a ro mount":    {"--mount {dir}:/a --mount {dir}:/a/b", 125, "create that first"},
		"binary not in image":  {"--env PATH=/nowhere", 125, "use an image that has it"},
		"the home":             {"--mount {home}:/data", 2, "your home directory"},
		"the home as workdir":  {"--workdir {home}", 2, "your home directory"},
		"the state":            {"--mount {state}:/data", 2, "paddock's state"},
		"the approvals":        {"--mount {state}/approvals:/data:rw", 2, "paddock's state"},
		"the repository":       {"--mount .:/data:rw", 2, "mount it ro"},
		"its refs":             {"--mount .git/refs:/data:rw", 2, "mount it ro"},
	} {
		t.Run(name, func(t *testing.T) {
			w := world.Parallel(t)
			defer assert.Freeze(t, w.Repo)()
			flags := strings.NewReplacer("{dir}", testrig.TempDir(t), "{home}", w.Home, "{state}", w.State).Replace(c.flags)
			refused(t, w, w.StartScript("true", strings.Fields(flags)...).Wait(), c.code, c.fix)
		})
	}
}

func TestBadAdapter(t *testing.T) {
	w := world.Parallel(t)
	w.Adapter = w.Write(w.Home, "bad.yaml", adapter("bad", "imag: x"))
	refused(t, w, w.StartScript("true").Wait(), 2, "bad.yaml:10", `did you mean "image"`)
}

func TestUnusableEngine(t *testing.T) {
	t.Parallel()
	for _, variable := range []string{"DOCKER_HOST", "CONTAINER_HOST"} {
		t.Run(variable, func(t *testing.T) {
			w := world.Parallel(t)
			socket := filepath.Join(w.Home, "engine.sock")
			delete(w.Env, "DOCKER_HOST")
			delete(w.Env, "CONTAINER_HOST")
			w.Env[variable] = "unix://" + socket
			refused(t, w, w.Run("echo", "hi"), 125, socket, "start")
			if os.Getuid() == 0 {
				return // no mode keeps root out
			}
			listener, err := net.Listen("unix", socket)
			assert.NoError(t, err)
			defer listener.Close()
			assert.NoError(t, os.Chmod(socket, 0))
			refused(t, w, w.Run("echo", "hi"), 125, socket, "permission")
		})
	}
}

func TestUnusableInit(t *testing.T) {
	w := world.Parallel(t)
	shell, dir := w.Shell(""), testrig.TempDir(t)
	assert.NoError(t, exec.Command("cp", testrig.Binary(t, "paddock"), dir).Run())
	try := func(problem string) {
		cmd := w.Command("run", shell, "true")
		cmd.Path = filepath.Join(dir, "paddock")
		out, _ := cmd.CombinedOutput()
		assert.Equal(t, cmd.ProcessState.ExitCode(), 125)
		assert.Contains(t, string(out), problem, "CGO_ENABLED=0")
		noCheckoutOrHome(t, w)
	}
	try("paddock-init is missing")

	foreign := []byte(assert.Read(t, testrig.Binary(t, "paddock-init")))
	foreign[18] = byte(elf.EM_SPARCV9) // the header's machine field
	w.Write(dir, "paddock-init", string(foreign))
	try("the architecture that the sandbox runs on")

	git, err := exec.LookPath("git")
	assert.NoError(t, err)
	w.Write(dir, "paddock-init", assert.Read(t, git))
	try("linked dynamically")
}
