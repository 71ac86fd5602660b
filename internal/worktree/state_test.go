package worktree

import (
	"os"
	"testing"
)

// moveState moves the workspace and the cache, as a user moves PADDOCK_HOME.
func (r *rig) moveState(w *Workspace, how string) *Workspace {
	r.Helper()
	r.sh(r.top, "mkdir moved; "+how+" runs cache moved; rm -rf runs cache")
	w, err := Open(r.top + "/moved" + w.dir[len(r.top):])
	r.must(err)
	return w
}

func TestAMovedWorkspaceStillDiffs(t *testing.T) {
	for name, c := range map[string]struct {
		how            string
		workdir, named bool
	}{
		"renamed":                {"mv", false, true},
		"copied":                 {"cp -a", false, true},
		"workdir":                {"mv", true, true},
		"with no cache in state": {"mv", false, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, submodules+"; seq 9 > a")
			w := r.checkout()
			if c.workdir {
				r.sh(r.src, "echo dirty >> a")
				w = r.create("", "", r.src, mounted)
			} else {
				r.harness(w, "git commit -qm work --allow-empty")
			}
			if !c.named {
				w.Cache = ""
				r.must(save(w.path("state"), w.state, os.WriteFile))
			}
			r.harness(w, "echo x >> a; echo x >> vendor/lib/lib.txt")
			w = r.moveState(w, c.how)
			sum := r.collect(w)
			r.equal(sum.Files, []FileChange{{"a", Modified, 1, 0}, {"vendor/lib/lib.txt", Modified, 1, 0}})
			r.equal(sum.Warnings, "[]")
			for _, mount := range w.Mounts() {
				r.equal(exists(mount.Source), true)
			}
		})
	}
}
