package adapters

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/paddock-run/paddock/internal/testrig"
)

// worktreeRig is a repository with an adapter, and a gate.
type worktreeRig struct {
	*testing.T
	gate Gate
	main string
}

func newWorktreeRig(t *testing.T, adapter string) worktreeRig {
	return worktreeRig{t, Gate{Dir: t.TempDir()}, testrig.NewRepo(t, map[string]string{"a.yaml": adapter, "data/file": ""})}
}

func (r worktreeRig) add() string {
	dir := filepath.Join(r.TempDir(), "linked")
	testrig.Git(r, r.main, "worktree", "add", "--detach", dir)
	return dir
}

func (r worktreeRig) approve(top string) {
	r.Helper()
	check(r, r.gate.Approve(reviewed(r.T, filepath.Join(top, "a.yaml"), top)))
}

func (r worktreeRig) status(top string) error {
	return r.gate.Check(reviewed(r.T, filepath.Join(top, "a.yaml"), top))
}

func TestAnApprovalHoldsInEveryWorktree(t *testing.T) {
	r := newWorktreeRig(t, small)
	one, two := r.add(), r.add()
	expectRefusal(t, r.status(one))
	r.approve(r.main)
	check(t, r.status(one))

	// A branch with another version needs its own approval, which costs the others nothing and outlives its worktree.
	changed := small + "  sandbox: {network: deny, resources: {pids: 99}}\n"
	put(t, filepath.Join(one, "a.yaml"), changed)
	expectRefusal(t, r.status(one))
	r.approve(one)
	check(t, r.status(r.main))
	check(t, r.status(two))
	testrig.Git(t, r.main, "worktree", "remove", "--force", one)
	put(t, filepath.Join(two, "a.yaml"), changed)
	check(t, r.status(two))

	expectRefusal(t, r.gate.Check(reviewed(t, put(t, filepath.Join(two, "b.yaml"), small), two)))
}

func TestAMountIsApprovedWhileItStaysInTheWorktree(t *testing.T) {
	r := newWorktreeRig(t, small+"  sandbox: {mounts: [{source: data, target: /data}]}\n")
	linked := r.add()
	r.approve(r.main)
	check(t, r.status(linked))

	check(t, os.RemoveAll(filepath.Join(linked, "data")))
	check(t, os.Symlink(t.TempDir(), filepath.Join(linked, "data")))
	expectRefusal(t, r.status(linked))
	expectRefusal(t, r.gate.Check(reviewed(t, filepath.Join(r.main, "a.yaml"), t.TempDir())))
}

func TestARepositoryCannotClaimToBeAWorktree(t *testing.T) {
	r := newWorktreeRig(t, small)
	linked, common := r.add(), filepath.Join(r.main, ".git")
	r.approve(r.main)
	r.approve(linked)
	entry := filepath.Join(common, "worktrees", "linked")
	for name, claim := range map[string]func(dotGit string){
		"a clone":                 func(dotGit string) { testrig.Git(t, filepath.Dir(dotGit), "clone", r.main, ".") },
		"the git directory":       func(dotGit string) { put(t, dotGit, "gitdir: "+common+"\n") },
		"a worktree's directory":  func(dotGit string) { put(t, dotGit, "gitdir: "+entry+"\n") },
		"a link to the directory": func(dotGit string) { check(t, os.Symlink(common, dotGit)) },
		"a link to a worktree's":  func(dotGit string) { check(t, os.Symlink(filepath.Join(linked, ".git"), dotGit)) },
		"its own commondir": func(dotGit string) {
			own := filepath.Join(filepath.Dir(dotGit), "worktrees", "own")
			put(t, dotGit, "gitdir: "+own+"\n")
			put(t, filepath.Join(own, "gitdir"), dotGit+"\n")
			put(t, filepath.Join(own, "commondir"), common+"\n")
		},
		"a list that names others": func(dotGit string) {
			put(t, filepath.Join(dotGit, "worktrees", "a", "gitdir"), common+"\n")
			put(t, filepath.Join(dotGit, "worktrees", "b", "gitdir"), filepath.Join(linked, ".git")+"\n")
		},
	} {
		t.Run(name, func(t *testing.T) {
			top := t.TempDir()
			claim(filepath.Join(top, ".git"))
			put(t, filepath.Join(top, "a.yaml"), small)
			expectRefusal(t, r.status(top))
		})
	}
}
