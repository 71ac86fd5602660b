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
	"github.com/paddock-run/paddock/internal/testrig/world"
)

// refused wants one message with these parts, and nothing left of the attempt.
func (u *user) refused(run *world.Run, code int, parts ...string) {
	t := u.t
	t.Helper()
	if run.Code != code || strings.Count("\n"+run.Stderr, "\npaddock: ") != 1 {
		t.Errorf("want exit %d and one message, got %d\n%s", code, run.Code, run)
	}
	holds(t, run.Stderr, parts...)
	equal(t, run.ID == "", code == 2) // only an invalid request makes no run
	if run.ID != "" {
		equal(t, len(u.containers(run.ID)), 0)
	}
	u.noCheckoutOrHome()
}

func (u *user) noCheckoutOrHome() {
	u.t.Helper()
	for name := range snapshot(u.t, filepath.Dir(u.State)) {
		if base := filepath.Base(name); base == "README.md" || base == "home" || base == "sandbox" || base == "workspace" {
			u.t.Errorf("%s is left", name)
		}
	}
	equal(u.t, len(snapshot(u.t, u.Env["TMPDIR"])), 1)
}

func TestBadInput(t *testing.T) {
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
			u := newUser(t)
			defer freeze(t, u.Repo)()
			flags := strings.NewReplacer("{dir}", testrig.TempDir(t), "{home}", u.Home, "{state}", u.State).Replace(c.flags)
			u.refused(u.start("true", strings.Fields(flags)...).Wait(), c.code, c.fix)
		})
	}
}

func TestBadAdapter(t *testing.T) {
	u := newUser(t)
	u.shell = u.Write(u.Home, "bad.yaml", adapter("bad", "imag: x"))
	u.refused(u.start("true").Wait(), 2, "bad.yaml:10", `did you mean "image"`)
}

func TestUnusableEngine(t *testing.T) {
	for _, variable := range []string{"DOCKER_HOST", "CONTAINER_HOST"} {
		t.Run(variable, func(t *testing.T) {
			u := newUser(t)
			socket := filepath.Join(u.Home, "engine.sock")
			delete(u.Env, "DOCKER_HOST")
			delete(u.Env, "CONTAINER_HOST")
			u.Env[variable] = "unix://" + socket
			u.refused(u.Run("echo", "hi"), 125, socket, "start")
			if os.Getuid() == 0 {
				return // no mode keeps root out
			}
			listener, err := net.Listen("unix", socket)
			check(t, err)
			defer listener.Close()
			check(t, os.Chmod(socket, 0))
			u.refused(u.Run("echo", "hi"), 125, socket, "permission")
		})
	}
}

func TestUnusableInit(t *testing.T) {
	u := newUser(t)
	shell, dir := u.Shell(""), testrig.TempDir(t)
	check(t, exec.Command("cp", testrig.Binary(t, "paddock"), dir).Run())
	try := func(problem string) {
		cmd := u.Command("run", shell, "true")
		cmd.Path = filepath.Join(dir, "paddock")
		out, _ := cmd.CombinedOutput()
		equal(t, cmd.ProcessState.ExitCode(), 125)
		holds(t, string(out), problem, "CGO_ENABLED=0")
		u.noCheckoutOrHome()
	}
	try("paddock-init is missing")

	foreign := []byte(read(t, testrig.Binary(t, "paddock-init")))
	foreign[18] = byte(elf.EM_SPARCV9) // the header's machine field
	u.Write(dir, "paddock-init", string(foreign))
	try("the architecture that the sandbox runs on")

	git, err := exec.LookPath("git")
	check(t, err)
	u.Write(dir, "paddock-init", read(t, git))
	try("linked dynamically")
}
