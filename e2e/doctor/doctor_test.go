// Package doctor tests `paddock doctor` on real engines. scripts/vm-guest makes the faults that need a machine of their own.
package doctor

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

type finding struct {
	Name, Status, Detail string
	Fix                  []string
}

type report struct {
	world.Output
	t        *testing.T
	findings map[string]finding
}

// examine also holds the exit status to the findings.
func examine(t *testing.T, w *world.World) report {
	t.Helper()
	r := report{w.Paddock("doctor", "--json"), t, map[string]finding{}}
	code := 0
	for line := range strings.Lines(r.Stdout) {
		var f finding
		assert.NoError(t, json.Unmarshal([]byte(line), &f))
		if r.findings[f.Name] = f; f.Status == "fault" {
			code = 1
		}
	}
	if r.Code != code || r.Stderr != "" {
		t.Errorf("exit status %d, want %d\n%s%s", r.Code, code, r.Stdout, r.Stderr)
	}
	return r
}

func (r report) want(name, status, text string) {
	r.t.Helper()
	if f := r.findings[name]; f.Status != status || !strings.Contains(f.Detail+"\n"+strings.Join(f.Fix, "\n"), text) {
		r.t.Errorf("want %s to be %s, with %q\n%s", name, status, text, r.Stdout)
	}
}

func TestHealthyMachine(t *testing.T) {
	t.Parallel()
	const key = "sk-ant-not-a-real-key-0123456789"
	w := world.New(t)
	outside := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("doctor contacted %s", r.URL) }))
	defer outside.Close()
	w.Env["ANTHROPIC_API_KEY"], w.Env["HTTP_PROXY"], w.Env["OTEL_EXPORTER_OTLP_ENDPOINT"] = key, outside.URL, outside.URL
	w.Write(w.Home, ".codex/auth.json", "{}")
	w.Dir = w.Home // no repository is needed

	r := examine(t, w)
	r.want("engine", "ok", w.Engine.Runtime)
	r.want("engine", "ok", map[bool]string{true: ", rootless, ", false: ", rootful, "}[w.Engine.Rootless])
	for _, name := range []string{"git", "state", "helpers", "container", "egress"} {
		r.want(name, "ok", "")
	}
	if w.Engine.Copied {
		r.want("files", "ok", "copied")
	} else if os.Getuid() == 0 {
		r.want("files", "ok", "uid 65532")
	} else {
		r.want("files", "ok", fmt.Sprintf("yours (uid %d)", os.Getuid()))
	}
	r.want("claude-code", "ok", "from ANTHROPIC_API_KEY")
	r.want("codex", "ok", "from ~/.codex/auth.json")
	r.want("gemini-cli", "note", "set GEMINI_API_KEY")
	if strings.Contains(r.Stdout, key) {
		t.Error("the key was printed")
	}
	if runs := w.Must("ls", "--json"); runs != "" {
		t.Errorf("a run was left: %s", runs)
	}
	for _, dir := range []string{w.Env["TMPDIR"], filepath.Join(w.State, "work")} {
		if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
			t.Errorf("%s holds %v: %v", dir, left, err)
		}
	}

	// Doctor's verdict on limits is that of a run which declares them.
	w.Dir = w.Repo
	delete(w.Env, "OTEL_EXPORTER_OTLP_ENDPOINT")
	enforced := w.Engine.Enforces("cpu", "memory", "pids")
	assert.Equal(t, w.Paddock("run", "--cpus", "1", "--memory", "64m", "--pids", "64", "echo", "hi").Code == 0, enforced, "a run with limits succeeds")
	if enforced {
		r.want("limits", "ok", "")
	} else if _, err := os.Stat("/sys/fs/cgroup/cgroup.controllers"); err != nil {
		r.want("limits", "fault", "systemd.unified_cgroup_hierarchy=1")
	} else {
		r.want("limits", "fault", "sudo ")
	}
}

func TestGoesOnPastAnUnusableStateDirectory(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	w.Write(w.State, "format", "99\n")
	r := examine(t, w)
	r.want("state", "fault", "upgrade paddock")
	r.want("egress", "ok", "")
}

func TestSeveralFaultsAtOnce(t *testing.T) {
	w := world.WithoutEngine(t)
	w.Env["PADDOCK_HOME"] = filepath.Join(w.Home, "it's $HOME")
	w.Must("ls")
	assert.NoError(t, os.Chmod(w.Env["PADDOCK_HOME"], 0o755))
	w.Env["PATH"] = testrig.TempDir(t)
	r := examine(t, w)
	r.want("git", "fault", "not found")
	r.want("state", "fault", "mode 755")
	r.want("engine", "fault", "unset DOCKER_HOST CONTAINER_HOST")
	r.want("egress", "skipped", "")
	r.want("codex", "note", "no credential")

	fix := strings.Join(r.findings["state"].Fix, "\n")
	if text := w.Paddock("doctor").Stdout; !strings.Contains(text, "    "+fix+"\n") || !strings.HasSuffix(text, "\n3 faults.\n") {
		t.Errorf("want the fix on a line of its own, and a count\n%s", text)
	}
	assert.NoError(t, exec.Command("sh", "-ec", fix).Run())
	assert.NoError(t, os.WriteFile(filepath.Join(w.Env["PATH"], "git"), []byte("#!/bin/sh\necho git version 2.30.2\n"), 0o755))
	r = examine(t, w)
	r.want("state", "ok", "")
	r.want("git", "fault", "2.32 or later")
}

func TestSettingsChooseTheEngine(t *testing.T) {
	t.Parallel()
	w := world.WithoutEngine(t)
	examine(t, w).want("engine", "fault", "docker at ")
	w.Write(w.Home, ".config/paddock/settings.yaml", "runtime: podman\n")
	examine(t, w).want("engine", "fault", "podman at ")
	w.Write(w.Home, ".config/paddock/settings.yaml", "runtim: podman\n")
	examine(t, w).want("settings", "fault", "runtim")
}

func TestMissingHelpers(t *testing.T) {
	w := world.WithoutEngine(t)
	program, err := os.ReadFile(testrig.Binary(t, "paddock"))
	assert.NoError(t, err)
	cmd := w.Command("doctor")
	cmd.Path = filepath.Join(testrig.TempDir(t), "paddock")
	assert.NoError(t, os.WriteFile(cmd.Path, program, 0o755))
	printed, _ := cmd.Output()
	for _, want := range []string{"FAULT    helpers", "paddock-init is missing", "paddock-echo is missing"} {
		if !strings.Contains(string(printed), want) {
			t.Errorf("want %q\n%s", want, printed)
		}
	}
}

func TestSocketPermission(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	if os.Getuid() == 0 {
		t.Skip("no mode keeps root out")
	}
	socket := filepath.Join(w.Home, "engine.sock")
	listener, err := net.Listen("unix", socket)
	assert.NoError(t, err)
	defer listener.Close()
	w.Env["DOCKER_HOST"] = "unix://" + socket
	assert.NoError(t, os.Chmod(socket, 0o060))
	examine(t, w).want("engine", "fault", "sudo usermod -aG ")
	// Joining the group would not help here.
	assert.NoError(t, os.Chmod(socket, 0))
	examine(t, w).want("engine", "fault", "unset DOCKER_HOST")
}
