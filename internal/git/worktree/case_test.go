package worktree

import (
	"testing"

	"github.com/paddock-run/paddock/internal/testrig/caseless"
)

func TestAWorkdirCannotHoldTheStateInAnotherCase(t *testing.T) {
	caseless.Run(t, func(dir string) {
		r := newRig(t, "")
		r.sh(dir, "mkdir work")
		_, err := Create(t.Context(), Source{Workdir: dir + "/WORK"}, Options{Dir: dir + "/work/state/1", CacheDir: r.top + "/cache"})
		r.mentions(err, "paddock's state")
	})
}

func TestNoMountMasksADotGitWhereCaseIsIgnored(t *testing.T) {
	caseless.Run(t, func(dir string) {
		r := newRig(t, "echo a > a")
		r.sh(dir, "git clone -q $TOP/src main; mkdir plain")
		for workdir, want := range map[string]bool{dir + "/main": false, dir + "/plain": true, r.top + "/src": true} {
			r.equal(r.create("", "", workdir, mounted).CanMask(), want)
		}
	})
}
