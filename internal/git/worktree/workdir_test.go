package worktree

import (
	"os"
	"testing"
)

func TestWorkdirDiffIsAgainstWhatItWas(t *testing.T) {
	for name, prepare := range map[string]string{"repository": "", "plain": "rm -rf .git", "unborn": "rm -rf .git; git init -q"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "for f in clean dirty untouched gone; do echo $f > $f; done; echo '*.log' > .gitignore; echo '*.bat eol=crlf' > .gitattributes")
			r.sh(r.src, prepare+`
				echo mine | tee -a dirty untouched new old.log edited.log; printf 'a\r\n' > w.bat; rm gone; cp -a . ../before`)
			before := r.files(r.src, true)
			w := r.create("", "", r.src, mounted)
			r.sameFiles(r.files(r.src, true), before)
			r.equal(r.collect(w), Summary{})
			r.harness(w, `echo theirs | tee -a clean dirty edited.log added; printf 'b\r\n' >> w.bat; rm new; echo added > .gitignore`)
			sum := r.collect(w)
			r.equal(changed(sum), "m:.gitignore a:added m:clean m:dirty d:new m:w.bat")
			r.equal(sum.LeftOut, "[{edited.log ignored}]")
			r.sh(r.top, "git init -q before") // outside a repository git apply reads no attributes
			r.applies(r.top+"/before", w, sum)
			r.must(w.Remove())
			r.equal(r.sh(r.src, "cat added"), "theirs\n")
		})
	}
}

func TestWorkdirBelowTheTopOfARepository(t *testing.T) {
	r := newRig(t, `mkdir -p app/lib out; printf '/app/lib/*.o\nout/\n' > .gitignore`)
	for dir, want := range map[string]string{"/app": "a:lib/a.c", "/out": "a:lib/a.c a:lib/a.o"} {
		w := r.create("", "", r.src+dir)
		r.harness(w, "mkdir -p lib; touch lib/a.c lib/a.o")
		r.equal(changed(r.collect(w)), want)
	}
}

func TestWorkdirGitIsMasked(t *testing.T) {
	for _, dir := range []string{"/src", "/linked"} {
		t.Run(dir[1:], func(t *testing.T) {
			r := newRig(t, submodules+"; echo a > a")
			r.sh(r.src, "git worktree add -q ../linked; git -C ../linked submodule -q update --init --recursive; git init -q .."+dir+"/tools/own")
			const state = "find src/.git linked/.git */vendor/lib/.git */*/own/.git -type f -exec cat {} + | cksum"
			before := r.sh(r.top, state)
			w := r.create("", "", r.top+dir, mounted)
			r.equal(r.sandbox(w, "0:0", `git status -s; git -C vendor/lib log --format=%s; ls -A tools/own/.git
				echo b >> a; git add -A; git commit -qm work; git config core.fsmonitor $TRAP; git -C vendor/lib config core.fsmonitor $TRAP
				if echo x > .git || echo x > vendor/lib/.git; then exit 1; fi
				mv tools moved; git init -q tools/own`), "l\n")
			sum := r.collect(w)
			r.equal(changed(sum), "m:a")
			r.equal(sum.Commits, 1)
			r.mentions(sum.Warnings, `made or moved .git entries ("tools/own/.git")`, `unchanged ("moved/own/.git")`)
			r.equal(r.sh(r.top, state), before)
			r.sh(w.Root(), "git status")
			r.trapUnsprung()

			w, err := Open(w.dir)
			r.must(err)
			r.equal(r.sandbox(w, "0:0", "ls -A moved/own/.git tools/own"), "moved/own/.git:\n\ntools/own:\n")
		})
	}
}

func TestPlantedGitIsMovedAway(t *testing.T) {
	r := newRig(t, "rm -rf ../plain; mkdir -p ../plain/old; cd ../plain; echo ignored > .gitignore; echo 'gitdir: ../x' > old/.git; cd ../src")
	w := r.create("", "", r.top+"/plain", mounted)
	r.harness(w, `for d in . ignored/deep; do git init -q $d; git -C $d config core.fsmonitor $TRAP; done
		mkdir case link; echo 'gitdir: x' > case/.GIT; ln -s $TOP/src/.git link/.git; mv old new; echo f > f; chmod 500 ignored/deep/.git ignored/deep`)
	r.springs(w.Root(), "git status")
	sum := r.collect(w)
	r.mentions(sum.Warnings, `".git" "case/.GIT" "ignored/deep/.git" "link/.git" "new/.git"`)
	r.equal(changed(sum), "a:f")
	r.equal(r.sh(r.top, "find plain -iname .git; ls runs/1/planted | grep -c .; git -C src log --format=%s"), "5\nbase\n")
}

func TestPlantedGitLeavesAnotherFileSystem(t *testing.T) {
	r := newRig(t, "")
	dir, err := os.MkdirTemp("/dev/shm", "paddock-test-") //nolint:usetesting // it must be on another file system
	if err != nil {
		t.Skip("there is no second file system")
	}
	defer os.RemoveAll(dir)
	w := r.create("", "", dir)
	r.harness(w, "git init -q -b kept")
	r.collect(w)
	r.equal(r.sh(dir, "ls -A; cat $TOP/runs/1/planted/*/git/HEAD"), "ref: refs/heads/kept\n")
}

func TestSparseFilesDoNotEndTheSearchForPlantedGit(t *testing.T) {
	r := newRig(t, "")
	dir, err := os.MkdirTemp("/dev/shm", "paddock-test-") //nolint:usetesting // like XFS and Btrfs, tmpfs takes a file of any size
	if err != nil {
		t.Skip("there is no tmpfs")
	}
	defer os.RemoveAll(dir)
	w := r.create("", "", dir)
	r.harness(w, "truncate -s 5E a b; git init -q planted; echo work > work")
	sum := r.collect(w)
	r.mentions(sum.Warnings, `"planted/.git"`)
	r.equal(exists(dir+"/planted/.git"), false)
	r.equal(changed(sum), "a:work")
}

func TestWorkdirsThatCannotBeProtected(t *testing.T) {
	r := newRig(t, "mkdir -p ../link/sub; ln -s ../../src/.git ../link/sub/.git; mkdir ../open; git init -q --separate-git-dir ../open/repo ../open")
	for dir, want := range map[string]string{"": "paddock's state", "/link": "cannot be masked", "/open": "cannot be masked"} {
		src, err := Resolve(t.Context(), "", "", r.top+dir)
		r.must(err)
		opts := r.options()
		_, err = Create(t.Context(), src, opts)
		r.mentions(err, want)
		r.equal(exists(opts.Dir), false)
	}
}
