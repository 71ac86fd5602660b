package worktree

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func dirty(o *Options) { o.Dirty = true }

const showStatus = "git status --porcelain -uall; git diff --cached --raw; git diff"

// dirtyCheckout also checks that the user's repository was not written, and that a run which does nothing has no diff.
func (r *rig) dirtyCheckout() *Workspace {
	r.Helper()
	// Git renews the date of an object that it would have written for a sparse index.
	const state = "find . -path './.git/objects/*' -print -o -printf '%p %m %s %T@ %C@\n' | sort"
	before := r.sh(r.src, state)
	w := r.create(r.src, "", "", dirty)
	r.equal(r.sh(r.src, state), before)
	r.trapUnsprung()
	// With new stamps, every file is compared with its blob.
	r.harness(w, "find . -name .git -prune -o -type f -exec touch {} +")
	r.equal(changed(r.collect(w)), "")
	return w
}

func TestDirtyStartsFromEveryKindOfWork(t *testing.T) {
	r := newRig(t, `for f in edited staged both deleted removed untracked-now mode to-link to-dir moved; do seq 3 >$f; done
mkdir gone to-file linked; echo >gone/a; echo >to-file/a; echo >linked/a; ln -s edited link; echo '*.log' >.gitignore`)
	r.sh(r.src, `echo x >>edited; echo y >>staged; echo 1 >>both; git add staged both; echo 2 >>both
rm -r deleted gone to-link to-dir to-file linked link; git rm -q removed; git rm -q --cached untracked-now; chmod +x mode; git mv moved there
ln -s /etc/passwd to-link; mkdir -p to-dir new/deep; echo d >to-dir/f; echo f >to-file; ln -s $TOP linked; ln -s both link
echo n >'new/deep/a b'; printf '\0\1' >new/bin; echo i >':intended'; git add -N './:intended'; echo s >added; git add added
echo forced >forced.log; git add -f forced.log; echo secret >secret.log; echo '*.tmp' >>.gitignore; echo secret >a.tmp`)
	w := r.dirtyCheckout()
	r.equal(w.Warnings(), []string{})
	r.equal(w.Source.Commit+"\n", r.sh(r.src, "git rev-parse HEAD"))
	r.equal(r.harness(w, showStatus), r.sh(r.src, showStatus))
	want := r.files(r.src, false)
	delete(want, "secret.log")
	delete(want, "a.tmp")
	r.sameFiles(r.files(w.Root(), false), want)
	r.harness(w, "test ! -e gone")

	blobs, err := w.BaseFiles()
	r.must(err)
	r.equal(len(blobs), len(want))
	r.equal(blobs["both"]+"\n", r.sh(r.src, "git hash-object both"))

	r.harness(w, "echo 3 >>both; rm new/bin; echo back >deleted; echo >b.tmp; git add -A; git -c user.name=h -c user.email=h@h commit -qm all")
	sum := r.collect(w)
	r.equal(changed(sum), "m:both a:deleted d:new/bin")
	r.equal(sum.Commits, 1)
	r.sh(r.src, "rm secret.log a.tmp")
	r.applies(r.src, w, sum)
}

func TestDirtyWorksInEveryKindOfCheckout(t *testing.T) {
	for name, script := range map[string]string{
		"linked":  "git -C src worktree add -q ../user",
		"sha256":  "git init -q --object-format=sha256 user; cp -r src/* user; cd user; git add .; git commit -qm base",
		"partial": "git -C src config uploadpack.allowFilter true; git clone -q --filter=blob:none --sparse file://$TOP/src user; git -C user sparse-checkout set --sparse-index in",
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "mkdir in out; echo a >in/a; echo b >out/b; echo c >c")
			r.sh(r.top, script)
			r.src = filepath.Join(r.top, "user")
			r.sh(r.src, `echo 2 >>in/a; echo 2 >>c; echo gone >gone; git add c gone; rm gone; echo n >"$(printf 'in/line\nbreak\377')"`)
			w := r.dirtyCheckout()
			r.equal(r.harness(w, showStatus), r.sh(r.src, showStatus))
			r.harness(w, "echo 3 >>in/a")
			r.equal(changed(r.collect(w)), "m:in/a")
			r.sh(r.src, "git apply $TOP/patch")
		})
	}
}

func TestASparseIndexGainsNoObjects(t *testing.T) {
	r := newRig(t, "mkdir in out; echo a >in/a; echo b >out/b; echo .env >.gitignore")
	r.sh(r.src, "git sparse-checkout set --sparse-index in; echo 2 >>in/a; git add in; mkdir out; echo n >out/new; touch .env")
	before := r.sh(r.src, "find .git | sort")
	r.mentions(r.checkout().Warnings(), "out/")
	_, err := r.copies(".env")
	r.must(err)
	r.dirtyCheckout()
	r.create("", "", r.src)
	r.equal(r.sh(r.src, "find .git | sort"), before)
}

func TestUncommittedSettingsAreNoCauseForAWarning(t *testing.T) {
	r := newRig(t, "")
	r.sh(r.src, "echo >paddock.yaml")
	r.equal(r.checkout().Warnings(), []string{})
}

func TestDirtyShowsNoOtherObjectOfTheUsers(t *testing.T) {
	r := newRig(t, "echo a >a")
	r.sh(r.src, "echo stashed >a; git stash -q; echo staged >a; git add a; git gc -q")
	r.harness(r.dirtyCheckout(), "git cat-file -e $(echo staged | git hash-object --stdin); ! git cat-file -e $(echo stashed | git hash-object --stdin)")
}

func TestDirtyRunsNoHookOrFilter(t *testing.T) {
	r := newRig(t, "echo '*.key filter=crypt' >.gitattributes; echo cipher >a.key; echo a >a")
	r.sh(r.src, `git config filter.crypt.clean $TRAP; git config filter.crypt.smudge $TRAP; git config core.fsmonitor $TRAP
mkdir -p .git/hooks; cp $TRAP .git/hooks/post-index-change; echo plains >a.key; echo plain >b.key; echo b >a`)
	w := r.dirtyCheckout()
	r.equal(r.harness(w, "cat a *.key"), "b\ncipher\n")
	r.mentions(w.Warnings(), `"a.key" "b.key"`, "filter")
	r.springs(r.src, "git add -A")
}

func TestDirtyStoresFilesAsTheUsersGitWould(t *testing.T) {
	r := newRig(t, "git config core.autocrlf true; printf 'a\\r\\n' >a; echo b >b")
	r.sh(r.src, "git config core.filemode false; printf 'b\\r\\n' >>a; echo c >>b; chmod +x b")
	w := r.dirtyCheckout()
	r.equal(r.harness(w, "cat a; git diff --summary --numstat"), "a\nb\n1\t0\ta\n1\t0\tb\n")
}

func TestDirtyKeepsConflicts(t *testing.T) {
	r := newRig(t, "echo a >a")
	r.sh(r.src, "git checkout -qb other; echo b >a; git commit -qam b; git checkout -q main; echo c >a; git commit -qam c; ! git merge -q other")
	w := r.dirtyCheckout()
	const show = "git status --porcelain; git show :1:a :2:a :3:a; cat a"
	r.equal(r.harness(w, show), r.sh(r.src, show))
	r.mentions(w.Warnings(), "conflicts")
}

func TestDirtyReachesIntoSubmodules(t *testing.T) {
	r := newRig(t, `git init -q ../lib; (cd ../lib; echo 1 >f; git add f; git commit -qm 1)
for s in edited moved removed; do git submodule -q add ../lib $s; done`)
	r.sh(r.src, `echo 2 >>edited/f; echo n >edited/new; (cd moved; echo 2 >f; git commit -qam 2; echo 3 >f); git rm -q removed
git submodule -q add ../lib added; git init -q nested; echo n >nested/f`)
	w := r.dirtyCheckout()
	r.mentions(w.Warnings(), `"nested/"`, reasonRepository)
	r.sh(r.src, "rm -rf nested")
	r.sameFiles(r.files(w.Root(), false), r.files(r.src, false))
	const show = "git status --porcelain=v2; git -C edited status --porcelain; git -C moved rev-parse HEAD"
	r.equal(r.harness(w, show), r.sh(r.src, show))
	r.harness(w, "echo 4 >>moved/f; echo m >>edited/new")
	sum := r.collect(w)
	r.equal(changed(sum), "m:edited/new m:moved/f")
	r.applies(r.src, w, sum)
}

func TestDirtyBringsLFSContent(t *testing.T) {
	if exec.CommandContext(t.Context(), "git", "lfs", "version").Run() != nil {
		t.Skip("git-lfs is not installed")
	}
	r := newRig(t, "git lfs install --local >/dev/null; git lfs track '*.bin' >/dev/null; for f in same edited staged; do echo $f >$f.bin; done")
	r.sh(r.src, "echo 2 >>edited.bin; echo 2 >>staged.bin; git add staged.bin; echo new >new.bin; touch same.bin")
	w := r.dirtyCheckout()
	r.equal(w.Warnings(), []string{})
	r.sameFiles(r.files(w.Root(), false), r.files(r.src, false))
	r.equal(r.harness(w, "git status --porcelain"), r.sh(r.src, "git status --porcelain"))
}

func TestDirtyLeavesOutAHugeFile(t *testing.T) {
	r := newRig(t, "")
	r.sh(r.src, "truncate -s 101M huge; echo a >a")
	w := r.dirtyCheckout()
	r.equal(r.harness(w, "ls"), "a\n")
	r.mentions(w.Warnings(), `"huge"`, reasonTooLarge)
}

func TestDirtyRefusesAHeadThatHasMoved(t *testing.T) {
	r := newRig(t, "echo a >a")
	src, err := Resolve(t.Context(), r.src, "", "")
	r.must(err)
	r.sh(r.src, "echo b >a; git commit -qam b")
	opts := r.options()
	opts.Dirty = true
	_, err = Create(t.Context(), src, opts)
	r.mentions(err, "has moved")
}

func (r *rig) copies(names ...string) (Copies, error) {
	r.Helper()
	src, err := Resolve(r.Context(), r.src, "", "")
	r.must(err)
	var copies Copies
	for _, name := range names {
		if err := copies.Add(r.Context(), src, filepath.Join(r.src, name)); err != nil {
			return copies, err
		}
	}
	return copies, nil
}

func TestCopiesAreInNoDiff(t *testing.T) {
	r := newRig(t, `printf '.env\ndata/*\n!.keep\n' >.gitignore; mkdir data app; touch data/.keep app/a
git init -q ../lib; (cd ../lib; echo .env >.gitignore; git add .; git commit -qm 1); git submodule -q add ../lib lib`)
	r.sh(r.src, "echo A=1 >.env; ln -s ../.env app/.env; echo B=1 >lib/.env; mkdir data/d; echo x >data/d/x; ln -s $TOP/trap data/out; echo u >app/untracked")
	copies, err := r.copies(".env", "app/.env", "lib/.env", "data", "data/d/x")
	r.must(err)
	w := r.create(r.src, "", "", func(o *Options) { o.Copies = copies.Files })
	r.equal(r.harness(w, "git status --porcelain; cat .env app/.env lib/.env data/d/x; readlink data/out; ls app"), "A=1\nA=1\nB=1\nx\n"+r.top+"/trap\na\n")
	r.harness(w, "echo A=2 >.env; git add -f .env; git -c user.name=h -c user.email=h@h commit -qm env; rm data/d/x; echo k >data/.keep")
	sum := r.collect(w)
	r.equal(changed(sum), "m:data/.keep")
	r.mentions(sum.LeftOut, ".env "+reasonCopied)
	r.equal(sum.Warnings, []string{})
}

func TestCopiesStayInsideTheRepository(t *testing.T) {
	r := newRig(t, "echo 'x*' >.gitignore; ln -s .git conf; ln -s .. up")
	r.sh(r.src, "ln -s ../trap x-out; ln -s .git/config x-git; mkdir x-dir; ln -s x-dir x-link; echo >untracked; truncate -s 1025M x-big")
	for name, want := range map[string]string{
		"../trap": "outside", "up/trap": "outside", "x-out": "outside", "x-git": "git's own", "conf/config": "git's own", ".git": "git's own",
		".": "whole", "x-link": "not a file", ".gitignore": "ignores no file", "untracked": "ignores no file", "x-big": "limit", "absent": "no such file",
	} {
		_, err := r.copies(name)
		r.mentions(err, want)
	}
}

func TestACopyFollowsNoLinkOfTheBase(t *testing.T) {
	r := newRig(t, "ln -s .git dir")
	r.sh(r.src, "git rm -q dir; echo dir >.gitignore; git add .; git commit -qm 2; mkdir dir; echo x >dir/planted")
	copies, err := r.copies("dir")
	r.must(err)
	w := r.create(r.src, "HEAD~", "", func(o *Options) { o.Copies = copies.Files })
	r.mentions(strings.Join(w.Warnings(), ""), `"dir/planted"`)
	_, err = os.Stat(filepath.Join(w.Root(), ".git", "planted"))
	r.equal(os.IsNotExist(err), true)
}
