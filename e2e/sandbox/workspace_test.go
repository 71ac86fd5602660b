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
	"github.com/paddock-run/paddock/internal/testrig/world"
)

func (u *user) commit(dir, name, content string) {
	u.t.Helper()
	u.Write(dir, name, content)
	testrig.Git(u.t, dir, "add", "--all")
	testrig.Git(u.t, dir, "commit", "-qm", "Add "+name)
}

func (u *user) apply(run *world.Run, dir string) {
	u.t.Helper()
	testrig.Git(u.t, dir, "apply", u.Write(u.Home, "run.patch", run.Diff()))
}

func (u *user) linkedWorktree() string {
	u.t.Helper()
	dir := filepath.Join(testrig.TempDir(u.t), "linked")
	testrig.Git(u.t, u.Repo, "worktree", "add", "-qb", "side", dir)
	u.commit(dir, "side.txt", "side\n")
	return dir
}

func TestGitWorksInsideAndTheDiffApplies(t *testing.T) {
	u := newUser(t)
	u.commit(u.Repo, "src/old.txt", "old\n")
	u.Write(u.Repo, "stashed.txt", "private\n")
	testrig.Git(t, u.Repo, "stash", "-u")
	stash := testrig.Git(t, u.Repo, "rev-parse", "stash")
	u.Write(u.Repo, "draft.txt", "draft\n")
	u.Dir = filepath.Join(u.Repo, "src")
	unchanged := freeze(t, u.Repo)
	run, out := u.sh(`
		git status --short; not test -e draft.txt; not git cat-file -e `+stash+`
		echo more >>README.md; git rm -q src/old.txt; git commit -qam Inside; git log --format=%s
		printf '\0\1\2' >blob; echo 'echo hi' >tool; chmod +x tool; ln -s tool link`, withGit(t)...)
	unchanged()
	equal(t, out, "Inside\nAdd src/old.txt\nStart\n")
	equal(t, run.Warned("draft.txt"), true)
	equal(t, run.Result.Changes.Commits, 1)
	u.Dir = u.Repo
	u.apply(run, u.Repo)
	equal(t, read(t, u.Repo, "README.md")+read(t, u.Repo, "blob")+read(t, u.Repo, "link"), "# Project\nmore\n\x00\x01\x02echo hi\n")
	holds(t, snapshot(t, u.Repo)["/tool"], "-rwx")
	absent(t, u.Repo, "src/old.txt")
}

func TestLinkedWorktreeAndBaseRef(t *testing.T) {
	u := newUser(t)
	u.Dir = u.linkedWorktree()
	defer freeze(t, u.Repo)()
	defer freeze(t, u.Dir)()
	const look = `git status --short; git log --format=%s; ls; git commit -q --allow-empty -m Inside`
	run, out := u.sh(look, withGit(t)...)
	equal(t, out, "Add side.txt\nStart\nREADME.md\nside.txt\n")
	equal(t, run.Warned("uncommitted"), false)
	_, out = u.sh(look, append(withGit(t), "--base-ref", "main")...)
	equal(t, out, "Start\nREADME.md\n")
}

func TestSubmoduleAndLFSContent(t *testing.T) {
	u := newUser(t)
	testrig.Git(t, u.Repo, "submodule", "add", "-q", testrig.NewRepo(t, map[string]string{"lib.txt": "lib\n"}), "lib")
	const large = "large content\n"
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(large)))
	u.Write(u.Repo, filepath.Join(".git/lfs/objects", id[:2], id[2:4], id), large)
	u.Write(u.Repo, ".gitattributes", "*.bin filter=lfs diff=lfs merge=lfs -text\n")
	u.commit(u.Repo, "large.bin", fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n", id, len(large)))
	unchanged := freeze(t, u.Repo)
	run, out := u.sh(`git status --short; cat large.bin; git -C lib log --format=%s
		echo edit >>lib/lib.txt; git -C lib commit -qam Edit; git status --short`, withGit(t)...)
	unchanged()
	equal(t, out, large+"Start\n M lib\n")
	equal(t, run.Result.Changes.Files, 1)
	u.apply(run, u.Repo)
	equal(t, read(t, u.Repo, "lib/lib.txt"), "lib\nedit\n")
}

func TestWorkdir(t *testing.T) {
	for _, kind := range []string{"plain", "repository", "linked"} {
		t.Run(kind, func(t *testing.T) {
			u := newUser(t)
			dir, gitStep := u.Repo, `git add -A; git commit -qm Inside; git config core.fsmonitor planted; not rm -rf /workspace/.git`
			switch kind {
			case "plain":
				dir, gitStep = testrig.TempDir(t), `git init -q`
			case "linked":
				dir = u.linkedWorktree()
				defer freeze(t, filepath.Join(dir, ".git"))()
			}
			defer freeze(t, filepath.Join(u.Repo, ".git"))()
			u.Write(dir, "draft.txt", "draft\n")
			run := u.start(`echo edit >>draft.txt; mkdir sub; echo new >sub/new.txt; `+gitStep+`
				mkdir sub/.git; echo planted >sub/.git/config; exit 3`,
				append(withGit(t), "--workdir", dir, "--mount", u.Write(u.Home, "file", "x")+":/workspace/mounted/file")...).Wait()
			if run.Result == nil || run.Result.ExitCode == nil || *run.Result.ExitCode != 3 {
				t.Fatal(run)
			}
			equal(t, run.Code, 1)
			equal(t, read(t, dir, "draft.txt"), "draft\nedit\n")
			holds(t, run.Diff(), " draft\n+edit\n", "b/sub/new.txt")
			equal(t, run.Result.Changes.Files, 2)
			equal(t, run.Warned("sub/.git"), true)
			absent(t, dir, "sub/.git")
			absent(t, dir, "mounted")
			if kind == "plain" {
				absent(t, dir, ".git")
			}
			u.Must("rm", run.ID)
			info, err := os.Stat(filepath.Join(dir, "sub/new.txt"))
			check(t, err)
			equal(t, int(info.Sys().(*syscall.Stat_t).Uid), os.Getuid())
		})
	}
}

func TestRootWorksInAnotherUsersDirectoryAsThatUser(t *testing.T) {
	u := newUser(t)
	if os.Getuid() != 0 {
		t.Skip("needs root")
	}
	dir := testrig.TempDir(t)
	check(t, os.Chown(dir, 4321, 4322))
	run, out := u.sh(`touch new; stat -c %u:%g new`, "--workdir", dir)
	equal(t, out, "4321:4322\n")
	equal(t, world.Bodies[*event.Started](run)[0].UID, 4321)
}
