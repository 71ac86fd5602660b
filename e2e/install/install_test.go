// Package install_test covers the cached install through the command line and a real engine.
// The rules of the cache are tested in package engine.
package install_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

// project has a lock file, an image with a GOPATH like golang's, and a mirror that counts its requests.
type project struct {
	*world.World
	flags    []string
	requests atomic.Int64
}

// fetch leaves a file in each place that is cached, with the modes of Go's module cache, and one in /tmp, which is not.
const fetch = `wget -qO /tmp/dep "$MIRROR" && for dir in deps ~/.cache /go/pkg; do
  mkdir -p $dir/mod && cat go.sum /tmp/dep >$dir/mod/dep && ln -s mod/dep $dir/link && chmod 444 $dir/mod/dep && chmod 555 $dir/mod || exit
done`

const show = `cat deps/link ~/.cache/link /go/pkg/link; not test -e /tmp/dep`

// built keeps the image, which is part of the key, from changing under a test.
var built sync.Once

func newProject(t *testing.T) *project {
	p := &project{World: world.Parallel(t)}
	const image = "localhost/paddock-test/install:1"
	built.Do(func() {
		testrig.BuildImage(t, image, "FROM "+testrig.BusyboxImage(t)+"\nRUN mkdir -m 1777 /go && echo seed >/go/seed\n", nil)
	})
	port := testrig.Serve(t, func(w http.ResponseWriter, _ *http.Request) {
		p.requests.Add(1)
		_, _ = io.WriteString(w, "dep ")
	})
	p.Write(p.Repo, ".gitignore", "deps\n")
	p.Write(p.Repo, "go.sum", "v1 ")
	p.Write(p.Repo, "paddock.yaml", fmt.Sprintf("install:\n  run: [%q]\n  allow: [public]\n", fetch))
	testrig.Git(t, p.Repo, "add", "--all")
	testrig.Git(t, p.Repo, "commit", "--quiet", "--message", "project")
	p.Must("settings", "approve", "--yes")
	p.flags = []string{"--image", image, "--add-host", "mirror.test:127.0.0.1", "--env", fmt.Sprint("MIRROR=http://mirror.test:", port)}
	return p
}

func (p *project) script(commands string, flags ...string) string {
	_, printed := p.Script(commands, slices.Concat(p.flags, flags)...)
	return printed
}

func TestASecondRunInstallsNothing(t *testing.T) {
	for _, files := range []string{"", "copied"} {
		t.Run("files="+files, func(t *testing.T) {
			p := newProject(t)
			if files != "" {
				p.flags = append(p.flags, "--files", files)
			}
			const spoil = `; cat /go/seed; not wget -qO- "$MIRROR"
				for dir in deps ~/.cache /go/pkg; do chmod -R u+w $dir; echo spoilt >$dir/link; touch $dir/mod/new; done`
			for range 2 {
				assert.Equal(t, p.script(show+spoil), "v1 dep v1 dep v1 dep seed\n")
				assert.Equal(t, p.requests.Load(), 1, "requests")
			}
			assert.Equal(t, p.script(`wget -qO- "$MIRROR"`, "--allow-install-hosts"), "dep ")
			assert.Contains(t, p.Must("prune", "--max-size", "0"), "removed install")
			p.script(show)
			assert.Equal(t, p.requests.Load(), 3, "requests")
		})
	}
}

func TestUncommittedKeyFilesAreInstalledUncached(t *testing.T) {
	p := newProject(t)
	p.Write(p.Repo, "README.md", "no key file\n")
	assert.Equal(t, p.script(show, "--dirty"), "v1 dep v1 dep v1 dep ")
	p.Write(p.Repo, "go.sum", "v2 ")
	for range 2 {
		assert.Equal(t, p.script(show, "--dirty"), "v2 dep v2 dep v2 dep ")
	}
	assert.Equal(t, p.script(show), "v1 dep v1 dep v1 dep ")
	assert.Equal(t, p.requests.Load(), 3, "requests")
}

// onWorkdir has an install that is not cached, and so runs on the user's own files.
func (p *project) onWorkdir(install string) []string {
	p.Write(p.Repo, "go.sum", "uncommitted ")
	return slices.Concat(p.flags, []string{"--workdir", p.Repo, "--install", install})
}

func TestAnInstallCannotMoveANestedRepositoryFromUnderItsMask(t *testing.T) {
	p := newProject(t)
	p.Write(p.Repo, "nested/.git/config", "the user's\n")
	run, printed := p.Script(`cat moved/.git/config || true; (echo spoilt >moved/.git/config) || true`, p.onWorkdir("mv nested moved")...)
	assert.Lacks(t, printed, "the user's")
	if p.Engine.Copied { // the real .git never went to the sandbox, so it did not move either
		assert.Equal(t, assert.Read(t, p.Repo, "nested/.git/config"), "the user's\n")
		return
	}
	assert.Equal(t, assert.Read(t, p.Repo, "moved/.git/config"), "the user's\n")
	run.WantWarning("moved nested repositories")
}

func TestAnInstallCannotTurnAMountsSourceIntoALink(t *testing.T) {
	p := newProject(t)
	outside := testrig.TempDir(t)
	assert.NoError(t, os.Chmod(outside, 0o755))
	p.Write(p.Repo, "data/file", "meant")
	flags := append(p.onWorkdir("rm -r data && ln -s "+outside+" data"), "--mount", filepath.Join(p.Repo, "data")+":/data:ro")
	run := p.StartScript("true", flags...).Wait().Want(event.Failure, event.ReasonSandbox)
	assert.Contains(t, run.Result.Detail, "now leads to "+outside)
}

func TestACrashDuringTheInstallLeavesNoContainerAndNoCache(t *testing.T) {
	p := newProject(t)
	flags := slices.Concat(p.flags, []string{"--install", "echo waiting; sleep 600"})
	run := p.StartScript("true", flags...)
	run.Await(`"detail":"waiting"`)
	run.Crash()
	assert.Contains(t, p.Must("show", "--json", run.ID), string(event.ReasonPluginLost))
	assert.Equal(t, p.HasContainer(run.ID), false, "a container")
	assert.Absent(t, p.State, "runs", run.ID, "sandbox")
	whole, _ := filepath.Glob(filepath.Join(p.State, "installs", "*", "size.json"))
	assert.Equal(t, len(whole), 0, "finished installs")
	p.Must("prune", "--older-than", "0", "--max-size", "0")
	left, _ := os.ReadDir(filepath.Join(p.State, "installs"))
	assert.Equal(t, len(left), 0, "entries")
}
