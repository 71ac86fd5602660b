package apply

import (
	"testing"

	"github.com/paddock-run/paddock/internal/git/worktree"
)

// checkOutAgain replaces the rig's workspace with one of the repository as it is now.
func (r *rig) checkOutAgain(refs ...string) {
	r.Helper()
	r.must(r.work.Workspace.Remove())
	workspace, err := worktree.Create(r.Context(), r.source(), worktree.Options{Dir: r.top + "/work", CacheDir: r.top + "/cache", OnHost: true, Refs: refs})
	r.must(err)
	r.work.Workspace = workspace
}

func TestAMergedRefIsNotFilteredTwice(t *testing.T) {
	r := newRig(t, rot13)
	r.user("git checkout -qb other; echo theirs > other.key; git add -A; git commit -qm other; git checkout -q main")
	r.checkOutAgain("other")
	r.run("echo mine > new.key; git add -A; git commit -qm mine; git merge -q -m merge other")
	r.toBranch()
	r.want("git rev-parse new^2", r.user("git rev-parse other"))
	r.want("git checkout -q new; cat new.key other.key", "mine theirs")
}

func TestASparsePartialCloneGetsABranchAndFiles(t *testing.T) {
	r := newRig(t, "mkdir in out; echo in > in/f; echo out > out/f; git config uploadpack.allowFilter true")
	r.user(`mv "$PWD" "$TOP/full"; git clone -q --filter=blob:none --sparse "file://$TOP/full" "$TOP/my: repo"; git -C "$TOP/my: repo" sparse-checkout set in`)
	r.checkOutAgain()
	r.run("echo run >> in/f; git commit -qam work; echo new > new")
	r.toBranch()
	r.want("git diff --name-only main new; git rev-list --count main..new", "in/f new 2")
	r.apply(Options{}, "modified in/f; added new")
}
