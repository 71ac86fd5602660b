package sandbox

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

func commit(t *testing.T, w *world.World, dir, name, content string) {
	t.Helper()
	w.Write(dir, name, content)
	testrig.Git(t, dir, "add", "--all")
	testrig.Git(t, dir, "commit", "-qm", "Add "+name)
}

func apply(t *testing.T, w *world.World, run *world.Run, dir string) {
	t.Helper()
	testrig.Git(t, dir, "apply", w.Write(w.Home, "run.patch", run.Diff()))
}

func linkedWorktree(t *testing.T, w *world.World) string {
	t.Helper()
	dir := filepath.Join(testrig.TempDir(t), "linked")
	testrig.Git(t, w.Repo, "worktree", "add", "-qb", "side", dir)
	commit(t, w, dir, "side.txt", "side\n")
	return dir
}

func TestGitWorksInsideAndTheDiffApplies(t *testing.T) {
	w := world.Parallel(t)
	commit(t, w, w.Repo, "src/old.txt", "old\n")
	w.Write(w.Repo, "stashed.txt", "private\n")
	testrig.Git(t, w.Repo, "stash", "-u")
	stash := testrig.Git(t, w.Repo, "rev-parse", "stash")
	w.Write(w.Repo, "draft.txt", "draft\n")
	w.Dir = filepath.Join(w.Repo, "src")
	unchanged := assert.Freeze(t, w.Repo)
	run, out := w.Script(`
		git status --short; not test -e draft.txt; not git cat-file -e `+stash+`
		echo more >>README.md; git rm -q src/old.txt; git commit -qam Inside; git log --format=%s
		printf '\0\1\2' >blob; echo 'echo hi' >tool; chmod +x tool; ln -s tool link`, w.WithGit()...)
	unchanged()
	assert.Equal(t, out, "Inside\nAdd src/old.txt\nStart\n")
	run.WantWarning("draft.txt")
	assert.Equal(t, run.Result.Changes.Commits, 1)
	w.Dir = w.Repo
	apply(t, w, run, w.Repo)
	assert.Equal(t, assert.Read(t, w.Repo, "README.md")+assert.Read(t, w.Repo, "blob")+assert.Read(t, w.Repo, "link"), "# Project\nmore\n\x00\x01\x02echo hi\n")
	assert.Contains(t, assert.Snapshot(t, w.Repo)["/tool"], "-rwx")
	assert.Absent(t, w.Repo, "src/old.txt")
}

func TestLinkedWorktreeAndBaseRef(t *testing.T) {
	w := world.Parallel(t)
	w.Dir = linkedWorktree(t, w)
	defer assert.Freeze(t, w.Repo)()
	defer assert.Freeze(t, w.Dir)()
	const look = `git status --short; git log --format=%s; ls; git commit -q --allow-empty -m Inside`
	run, out := w.Script(look, w.WithGit()...)
	assert.Equal(t, out, "Add side.txt\nStart\nREADME.md\nside.txt\n")
	assert.Equal(t, run.Warned("uncommitted"), false)
	_, out = w.Script(look, append(w.WithGit(), "--base-ref", "main")...)
	assert.Equal(t, out, "Start\nREADME.md\n")
}

func TestSubmoduleAndLFSContent(t *testing.T) {
	w := world.Parallel(t)
	testrig.Git(t, w.Repo, "submodule", "add", "-q", testrig.NewRepo(t, map[string]string{"lib.txt": "lib\n"}), "lib")
	const large = "large content\n"
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(large)))
	w.Write(w.Repo, filepath.Join(".git/lfs/objects", id[:2], id[2:4], id), large)
	w.Write(w.Repo, ".gitattributes", "*.bin filter=lfs diff=lfs merge=lfs -text\n")
	commit(t, w, w.Repo, "large.bin", fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n", id, len(large)))
	unchanged := assert.Freeze(t, w.Repo)
	run, out := w.Script(`git status --short; cat large.bin; git -C lib log --format=%s
		echo edit >>lib/lib.txt; git -C lib commit -qam Edit; git status --short`, w.WithGit()...)
	unchanged()
	assert.Equal(t, out, large+"Start\n M lib\n")
	assert.Equal(t, run.Result.Changes.Files, 1)
	apply(t, w, run, w.Repo)
	assert.Equal(t, assert.Read(t, w.Repo, "lib/lib.txt"), "lib\nedit\n")
}

func TestWorkdir(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"plain", "repository", "linked"} {
		t.Run(kind, func(t *testing.T) {
			w := world.Parallel(t)
			dir, gitStep := w.Repo, `git add -A; git commit -qm Inside; git config core.fsmonitor planted; not rm -rf /workspace/.git`
			switch kind {
			case "plain":
				dir, gitStep = testrig.TempDir(t), `git init -q`
			case "linked":
				dir = linkedWorktree(t, w)
				defer assert.Freeze(t, filepath.Join(dir, ".git"))()
			}
			defer assert.Freeze(t, filepath.Join(w.Repo, ".git"))()
			w.Write(dir, "draft.txt", "draft\n")
			run := w.StartScript(`echo edit >>draft.txt; mkdir sub; echo new >sub/new.txt; `+gitStep+`
				mkdir sub/.git; echo planted >sub/.git/config; exit 3`,
				append(w.WithGit(), "--workdir", dir, "--mount", w.Write(w.Home, "file", "x")+":/workspace/mounted/file")...).Wait()
			if run.Result == nil || run.Result.ExitCode == nil || *run.Result.ExitCode != 3 {
				t.Fatal(run)
			}
			assert.Equal(t, run.Code, 1)
			assert.Equal(t, assert.Read(t, dir, "draft.txt"), "draft\nedit\n")
			assert.Contains(t, run.Diff(), " draft\n+edit\n", "b/sub/new.txt")
			assert.Equal(t, run.Result.Changes.Files, 2)
			run.WantWarning("sub/.git")
			assert.Absent(t, dir, "sub/.git")
			assert.Absent(t, dir, "mounted")
			if kind == "plain" {
				assert.Absent(t, dir, ".git")
			}
			w.Must("rm", run.ID)
			info, err := os.Stat(filepath.Join(dir, "sub/new.txt"))
			assert.NoError(t, err)
			assert.Equal(t, int(info.Sys().(*syscall.Stat_t).Uid), os.Getuid())
		})
	}
}

func TestRootWorksInAnotherUsersDirectoryAsThatUser(t *testing.T) {
	w := world.Parallel(t)
	if os.Getuid() != 0 {
		t.Skip("needs root")
	}
	dir := testrig.TempDir(t)
	assert.NoError(t, os.Chown(dir, 4321, 4322))
	run, out := w.Script(`touch new; stat -c %u:%g new`, "--workdir", dir)
	assert.Equal(t, out, "4321:4322\n")
	assert.Equal(t, world.Bodies[*event.Started](run)[0].UID, 4321)
}
