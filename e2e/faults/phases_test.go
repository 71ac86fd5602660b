//go:build linux

package faults

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

// finale prints more than any pipe or socket on the way can hold.
const finale = `line=$(printf %04000d 0); for i in $(seq 400); do say $line; done; finish done`

// A phase is a place where a run can be made to wait.
type phase struct {
	name string
	// reach starts a run and returns once it waits there. release lets paddock go on, and proceed the sandbox.
	reach func(*user) (run *world.Run, release func())
	// What has happened by then.
	edited, talked bool
}

var (
	building   = phase{name: "build", reach: reachBuild}
	checkout   = phase{name: "checkout", reach: func(u *user) (*world.Run, func()) { return u.reachGit("pack-objects", edit+pause+finale) }}
	starting   = phase{name: "start", reach: func(u *user) (*world.Run, func()) { return u.reachRequest("/start") }}
	setup      = phase{name: "setup", reach: reachSetup, edited: true}
	harness    = phase{name: "harness", reach: reachHarness, edited: true, talked: true}
	asking     = phase{name: "question", reach: reachQuestion, edited: true, talked: true}
	collecting = phase{name: "collect", reach: reachCollection, edited: true, talked: true}

	phases = []phase{building, checkout, starting, setup, harness, asking, collecting}
)

func reachBuild(u *user) (*world.Run, func()) {
	u.approveBuild("ENV UNIQUE=" + rand.Text())
	return u.reachRequest("/(build|grpc)") // Podman's, and BuildKit's
}

func (u *user) approveBuild(step string) {
	u.approve(fmt.Sprintf("build: {dockerfile_inline: %q}", "FROM "+u.Image()+"\n"+step))
}

func (u *user) reachRequest(path string) (*world.Run, func()) {
	u.relay.hold(path)
	run := u.Start(u.args(edit + pause + finale)...)
	u.awaitPhase(run, u.relay.held.Load)
	return run, u.relay.release
}

// slowGit waits before one command for as long as the file hold exists.
const slowGit = `#!/bin/sh
case " $* " in *" %s "*)
	: > '%[2]s/reached'
	while [ -e '%[2]s/hold' ]; do sleep 0.1; done
esac
exec '%[3]s' "$@"
`

func (u *user) reachGit(command, task string) (*world.Run, func()) {
	args, dir := u.args(task), testrig.TempDir(u.t)
	git, err := exec.LookPath("git")
	assert.NoError(u.t, err)
	syscall.ForkLock.RLock() // or another test's child could hold the script open for writing
	err = os.WriteFile(filepath.Join(dir, "git"), fmt.Appendf(nil, slowGit, command, dir, git), 0o755)
	syscall.ForkLock.RUnlock()
	assert.NoError(u.t, err)
	hold := u.Write(dir, "hold", "")
	u.Env["PATH"] = dir + ":" + os.Getenv("PATH")
	run := u.Start(args...)
	u.Env["PATH"] = os.Getenv("PATH")
	u.awaitPhase(run, func() bool { return exists(filepath.Join(dir, "reached")) })
	return run, func() { assert.NoError(u.t, os.Remove(hold)) }
}

func (u *user) awaitPhase(run *world.Run, reached func() bool) {
	u.t.Helper()
	testrig.Eventually(u.t, "the run is in its phase", func() bool {
		if world.Stat(run.Cmd.Process.Pid)[0] == "Z" {
			u.t.Fatalf("the run ended early\n%s", run.Wait())
		}
		return reached()
	})
}

// The patch is too large to wait in a buffer.
func reachCollection(u *user) (*world.Run, func()) {
	return u.reachGit("diff-tree", edit+"seq 30000 > numbers; finish done")
}

func reachSetup(u *user) (*world.Run, func()) {
	run := u.Start(u.args(edit+finale, "--setup", `echo edited > work.txt; echo $((6*7))ready; `+pause)...)
	run.Await("42ready")
	return run, func() {}
}

func reachHarness(u *user) (*world.Run, func()) {
	run := u.Start(u.args(edit + "say ready; " + pause + finale)...)
	run.Await(`"ready"`)
	return run, func() {}
}

// The harness asks for a page in the background, so that it can go on with its question still open.
func reachQuestion(u *user) (*world.Run, func()) {
	site := httptest.NewServer(http.NotFoundHandler())
	u.t.Cleanup(site.Close)
	get := "wget -q " + strings.Replace(site.URL, "127.0.0.1", "site.test", 1) + " >/dev/null 2>&1 & "
	run := u.Converse(u.args(edit+get+pause+finale, "--ask", "--add-host", "site.test:127.0.0.1")...)
	run.Await(`"approval_requested"`)
	return run, func() {}
}
