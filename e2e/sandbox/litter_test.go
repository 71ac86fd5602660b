package sandbox

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/caseless"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

func TestTheDiffHoldsTheWorkAndNoLitter(t *testing.T) {
	w := world.Parallel(t)
	w.Write(w.Home, ".config/git/ignore", ".DS_Store\n")
	run, status := w.Script(`
		echo stashed >>README.md; git stash -q
		mkdir -p .venv/lib web/node_modules/a; echo '*' >.venv/.gitignore; echo node_modules >web/.gitignore
		touch .venv/lib/site.py web/node_modules/a/index.js .DS_Store; echo work >web/app.js
		git status --short -uall`, w.WithGit()...)
	assert.Equal(t, status, "?? web/.gitignore\n?? web/app.js\n")
	assert.Equal(t, run.WantWarning("git stash").Result.Changes.Files, 2, "files in the diff")
	assert.Contains(t, w.Must("show", run.ID), ".venv/", "web/node_modules/")
	w.AwaitFile(w.State, "site.py", "") // it is kept with the run
}

func TestADirectoryThatHidesItselfInAWorkdirIsStillFlagged(t *testing.T) {
	w := world.Parallel(t)
	run, _ := w.Script(`for dir in $(seq -w 100 | sed 's/^/./') .vscode; do mkdir $dir; echo '*' >$dir/.gitignore; done; echo {} >.vscode/tasks.json`, "--workdir", w.Repo)
	assert.Equal(t, run.WantWarning("may run 2 of the changed files").Result.Changes.Files, 0, "files in the diff")
}

func TestAWorkdirThatIgnoresCase(t *testing.T) {
	t.Parallel()
	caseless.Run(t, func(top string) {
		w := world.New(t)
		w.Adapter = w.Shell("")
		commit(t, w, w.Repo, "button.tsx", "old\n")
		dir := filepath.Join(top, "linked")
		testrig.Git(t, w.Repo, "worktree", "add", "-qb", "side", dir)
		link, _ := os.ReadFile(dir + "/.git")

		run, _ := w.Script("mv button.tsx Button.tsx; echo new >Button.tsx; echo planted >>.GIT", "--workdir", dir)
		assert.Contains(t, run.WantWarning(".GIT").Diff(), "-old", "+new")
		after, _ := os.ReadFile(dir + "/.git")
		assert.Equal(t, string(after), string(link))

		shared := w.StartScript("true", "--workdir", dir, "--files", "shared").Wait().Want(event.Failure, event.ReasonWorkspace)
		assert.Contains(t, shared.String(), "can write your .git as .GIT")
	})
}
