// Package git_test compares git in a sandbox with git on the host.
package git_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

// dated makes the same commit get the same id on both sides.
const dated = `export GIT_AUTHOR_DATE='1700000000 +0000' GIT_COMMITTER_DATE='1700000000 +0000' GIT_TEMPLATE_DIR= GIT_EDITOR=true LC_ALL=C TZ=UTC
`

// host runs a script as a user whose git has the sandbox's identity.
func host(t *testing.T, dir, script string) string {
	t.Helper()
	home := testrig.TempDir(t)
	assert.NoError(t, os.WriteFile(filepath.Join(home, ".gitconfig"),
		[]byte("[user]\nname=paddock\nemail=agent@paddock.invalid\n[protocol \"file\"]\nallow=always\n[maintenance]\nauto=false\n"), 0o600))
	cmd := exec.Command("sh", "-ec", script)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr, cmd.Env = dir, &stderr, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %s%s", err, out, &stderr)
	}
	return string(out)
}

// withGit also mounts the commands that are scripts.
func withGit(t *testing.T, w *world.World, flags ...string) []string {
	t.Helper()
	helpers := testrig.Git(t, "/", "--exec-path")
	return append(append(w.WithGit(), "--mount", helpers+":"+helpers), flags...)
}

// project has releases, merged branches, a submodule, and work on a branch that is checked out.
const project = `n=1600000000
save() { n=$((n+60)); export GIT_AUTHOR_DATE="$n +0000" GIT_COMMITTER_DATE="$n +0000"; git add -A; git commit -qm "$1"; }
git init -q -b main lib; (cd lib; echo needle in lib > lib.txt; save lib; git tag -am lib lib-1)
git init -q -b main src; cd src; mkdir docs
seq 30 > numbers; echo needle on top > docs/guide; echo '*.log' > .gitignore; ln -s numbers link; save first
git submodule -q add ../lib vendor/lib; save submodule; git tag -am one v1.0.0
git checkout -qb topic; echo topic > topic; save topic; git checkout -q main
echo 31 >> numbers; save more; git tag -am two v1.1.0; git merge -q --no-ff -m merge topic; git tag nightly
git mv docs/guide docs/manual; save move
git checkout -qb secret; echo secret > secret; save secret; git tag -am secret v9
git checkout -qb feature main; echo 32 >> numbers; save feature; echo new > new; save new
cd ..; git clone -q --no-local -b main --single-branch src clone; cd clone
git fetch -q origin feature:paddock; git remote set-head origin main; git checkout -q paddock; git submodule -q update --init`

// everyday commands all succeed in a clone. Later ones see what earlier ones did.
var everyday = []string{
	"git status",
	"git log --graph --decorate --format='%h%d %an %ad %s'",
	"git log -p --stat -3",
	"git log --follow --oneline docs/manual",
	"git log -S31 --oneline",
	"git log --oneline main..",
	"git log --oneline v1.0.0..v1.1.0",
	"git shortlog -sn HEAD",
	"git show v1.1.0",
	"git show HEAD~2:numbers",
	"git blame numbers",
	"git describe",
	"git describe --tags",
	"git describe --dirty --tags --long --match '*[0-9]*'",
	"git describe --contains v1.0.0^",
	"git tag -n",
	"git branch -a",
	"git branch --merged",
	"git diff main...",
	"git diff --stat origin/main...HEAD",
	"git diff --name-status origin/HEAD",
	"git merge-base HEAD origin/main",
	"git symbolic-ref --short refs/remotes/origin/HEAD",
	"git rev-list --count HEAD",
	"git rev-parse --abbrev-ref HEAD --is-shallow-repository --git-dir --git-path hooks",
	"git ls-files --stage --eol",
	"git ls-files --recurse-submodules",
	"git grep -n needle",
	"git grep --recurse-submodules needle",
	"git submodule status",
	"git submodule update --init >/dev/null 2>&1 && git submodule status",
	"git submodule foreach git describe",
	"git check-ignore -v a.log",
	"git config user.name && git config user.email",
	"git archive HEAD | tar t",
	"git format-patch --stdout --no-signature main",
	"git fsck",
	"echo 33 >> numbers && echo x > extra && git status --short && git diff",
	"git stash -u && git stash list && git stash pop",
	"git add -A && git diff --cached --stat && git restore --staged extra",
	`printf '#!/bin/sh\necho hooked\n' > .git/hooks/pre-commit && chmod +x .git/hooks/pre-commit && git commit -m work`,
	"git commit --amend -m better",
	"git clean -fd",
	"git mv new newer && git rm link && git commit -m tidy",
	"git revert --no-edit HEAD",
	"git reset --hard HEAD@{1}",
	"git switch -c side main && git cherry-pick paddock~2 && git switch -",
	"git merge --no-edit side",
	"git rebase --force-rebase main >/dev/null 2>&1 && git log --oneline",
	"git checkout -q v1.0.0 && git status --short --branch && git checkout -q paddock",
	"git bisect start HEAD v1.0.0 && git bisect reset >/dev/null 2>&1",
	"git worktree add -q $SCRATCH/tree main && git -C $SCRATCH/tree log -1 --oneline && git worktree remove --force $SCRATCH/tree",
	"git tag -am three v2.0.0 && git describe",
	"git clone -q . $SCRATCH/copy && git -C $SCRATCH/copy describe",
	"git init -q -b main $SCRATCH/new && git -C $SCRATCH/new commit --allow-empty -m first",
	"git gc -q && git log --oneline -1",
}

func TestEverydayCommandsAnswerAsInAClone(t *testing.T) {
	w, top := world.Parallel(t), testrig.TempDir(t)
	host(t, top, project)
	script := dated + "set +ex; SCRATCH=$(mktemp -d)\n"
	for _, command := range everyday {
		script += fmt.Sprintf("(%s) 2>&1 </dev/null; echo \"status $?\"; echo ===\n", command)
	}
	script += "rm -rf $SCRATCH"
	run, printed := w.Script(script, withGit(t, w, "--repo", top+"/src")...)
	want, got := strings.Split(host(t, top+"/clone", script), "\n===\n"), strings.Split(printed, "\n===\n")
	for i, command := range everyday {
		assert.Contains(t, command+"\n"+want[i], "\nstatus 0")
		assert.Equal(t, got[i], want[i], command)
	}
	assert.Contains(t, run.Diff(), "+33")
}

func TestANamedRefComesAndIsNotTheHarnesssWork(t *testing.T) {
	w, top := world.Parallel(t), testrig.TempDir(t)
	host(t, top, project)
	w.Dir = top + "/src"
	out := w.Paddock("run", "--ref", "absent", w.Adapter, "true")
	assert.Equal(t, out.Code, 2)
	assert.Contains(t, out.Stderr, `--ref "absent"`)

	_, printed := w.Script("git show secret:secret; git tag -l v9; git merge -q --no-edit secret", withGit(t, w, "--ref", "secret")...)
	assert.Equal(t, printed, "secret\n")
	w.Must("apply", "last", "--branch", "merged")
	assert.Equal(t, testrig.Git(t, w.Dir, "rev-parse", "feature", "secret"), testrig.Git(t, w.Dir, "rev-parse", "merged^1", "merged^2"))

	assert.Contains(t, w.Paddock("run", "--resume", "last", "--ref", "topic", w.Adapter, "true").Stderr, "leave out")
}

// The filter is one that the sandbox lacks, and what it stores is not what the file holds.
const edited = `git init -q -b main src; cd src; mkdir in out
git config filter.rot.clean 'tr a-z n-za-m'; git config filter.rot.smudge 'tr a-z n-za-m'; git config core.autocrlf true; git config core.filemode false
echo '*.rot filter=rot -text' > .gitattributes
for f in staged both gone moved mode in/a out/b same.rot edited.rot; do echo $f > $f; done; printf 'a\r\n' > dos; touch -t 202001010000 *.rot
git add -A; git commit -qm base; git sparse-checkout set in
echo 1 | tee -a staged both added; git add staged both added; echo 2 >> both; rm gone; git mv moved in/moved; chmod +x mode
touch dos; echo more >> edited.rot; echo x > untracked; echo x > intended; git add -N intended`

func TestStatusInAWorkdirIsTheUsers(t *testing.T) {
	w, top := world.Parallel(t), testrig.TempDir(t)
	host(t, top, edited)
	const status = "git status --porcelain=v2; git diff --cached"
	want := host(t, top+"/src", "export GIT_OPTIONAL_LOCKS=0; "+status)
	assert.Contains(t, want, "edited.rot")
	for _, files := range []string{"shared", "copied"} {
		if files == "copied" || !w.Engine.Copied {
			_, got := w.Script(status, withGit(t, w, "--workdir", top+"/src", "--files", files)...)
			assert.Equal(t, got, want, files)
		}
	}
}
