package engine

import (
	"strings"
	"testing"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/internal/plan"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

func TestWorkComesBackFromBoundAndMirroredFiles(t *testing.T) {
	for _, files := range []string{plan.FilesShared, plan.FilesCopied} {
		t.Run(files, func(t *testing.T) {
			u := newRig(t, "")
			run := u.run(`echo work >work.txt; rm README.md; finish done`, func(req *request.Request) { req.Files = files }).want(event.Success, "")
			assert.Contains(t, run.diff(), "+work", "deleted file")
			assert.Equal(t, strings.Contains(run.String(), "copying the files"), files == plan.FilesCopied, "copied")
		})
	}
}

var copied = with(`"files": "copied"`)

func TestAnEngineThatSeesNoFilesGetsCopies(t *testing.T) {
	u := newRig(t, "")
	u.runtime.OnStart = func(spec container.Spec) error {
		if !spec.Copy {
			return container.ErrNotShared
		}
		return nil
	}
	assert.Contains(t, u.run(worksAndEnds).wantOutput("1").diff(), "+work")
	u.wantNothingRan(event.ReasonSandbox, "Leave out --files shared", with(`"files": "shared"`))
}

func TestAMirroredSandboxThatIsLostSaysHowOldItsFilesAre(t *testing.T) {
	run := newRig(t, "").start(worksAndWaits, copied)
	run.await(ready)
	run.container().Kill(container.Exit{}, errEngineGone)
	run.want(event.Failure, event.ReasonEngineLost).wantWarning("last changes did not come back")
	assert.Equal(t, run.result.Changes.AsOf.IsZero(), false, "as_of is missing")
}

func TestAMirroredHomeGivesBackTheLoginAndTheConversation(t *testing.T) {
	u := newLoggedIn(t)
	first := u.run(refresh(newToken)+`say `+newToken+`; echo hello > ~/.agent/sessions/$1; finish ok`, copied).wantOutput("ok")
	assert.Equal(t, first.result.Changes.AsOf.IsZero(), true, "as_of is missing")
	assert.Lacks(t, first.String(), newToken)
	assert.Equal(t, assert.Read(t, u.Home, loginFile), login(newToken))
	u.run(`finish $(cat ~/.agent/sessions/$1)`, resuming(first.id), copied).wantOutput("hello")
}

func TestOnlyADirectoryCanBeAWritableCopy(t *testing.T) {
	u := newRig(t, "")
	file := u.Write(testrig.TempDir(t), "notes", "")
	u.wantNothingRan(event.ReasonSandbox, "only a directory's changes come back", copied, with(`"mounts": [{"source": %q, "target": "/notes", "writable": true}]`, file))
}

func TestFilesThatPassTheDiskLimitFailTheRun(t *testing.T) {
	u := newRig(t, "")
	for _, files := range []string{plan.FilesShared, plan.FilesCopied} {
		run := u.run(`yes | head -c 3000000 >large; finish done`, with(`"files": %q, "disk_bytes": %d`, files, 1<<20)).want(event.Failure, event.ReasonDisk)
		assert.Equal(t, *run.result.Limits.Disk, event.Limit{Value: 1 << 20, Declared: true, Enforced: true})
	}
}

func TestAMountPointIsMadeAndTakenAwayAgain(t *testing.T) {
	u, dir := newRig(t, ""), testrig.TempDir(t)
	mount := func(target string) edit { return with(`"mounts": [{"source": %q, "target": %q}]`, dir, target) }
	u.run(`finish $(ls vendor)`, inWorkdir(u.Repo), mount("/workspace/vendor/lib")).wantOutput("lib")
	assert.Absent(t, u.Repo, "vendor")
	u.wantNothingRan(event.ReasonSandbox, "cannot cover each other", mount("/workspace/README.md"))
}
