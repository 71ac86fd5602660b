//go:build linux

package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

func TestAwkwardPaths(t *testing.T) {
	t.Parallel()
	const awkward = `a b:c,d=é 日本%20[x]`
	for _, place := range []string{"--repo", "--workdir"} {
		t.Run(place, func(t *testing.T) {
			t.Parallel()
			u := newUser(t)
			top := filepath.Join(testrig.TempDir(t), awkward)
			at := func(name string) string { return filepath.Join(top, name+" "+awkward) }
			u.Write(at("mount"), "file", "mounted")
			input := u.Write(at("input"), awkward, "given")
			assert.NoError(t, os.Rename(u.Repo, at("repo")))
			assert.NoError(t, os.Rename(u.Home, at("home")))
			assert.NoError(t, os.Mkdir(u.Repo, 0o700))
			u.State, u.Dir = at("state"), top
			u.Env["PADDOCK_HOME"], u.Env["HOME"], u.Env["TMPDIR"] = u.State, at("home"), at(strings.Repeat("long", 40))
			assert.NoError(t, os.Mkdir(u.Env["TMPDIR"], 0o700))
			if place == "--repo" { // a build stages its files in the state directory
				u.approveBuild("ENV AWKWARD=paths")
			}

			const target = "/mnt/a b,é"
			run := u.Run(u.args(edit+fmt.Sprintf(`finish $(cat '%s/file') $(cat /inputs/key/*) $(cat README.md)`, target),
				place, at("repo"), "--mount", at("mount")+":"+target+":ro", "--input", "key="+input)...).Want(event.Success, "")
			if want := "mounted given # Project"; run.Result.Output != want {
				t.Errorf("the harness found %q, want %q", run.Result.Output, want)
			}
			u.check(run.ID, ending{status: event.Success, edited: true, talked: true})
		})
	}
}
