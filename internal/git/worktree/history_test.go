package worktree

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paddock-run/paddock/internal/git/ancestry"
	"github.com/paddock-run/paddock/internal/git/gitcmd"
	"github.com/paddock-run/paddock/internal/testrig/githistory"
)

func depth(n int) func(*Options) { return func(o *Options) { o.Depth = n } }

func refs(names ...string) func(*Options) { return func(o *Options) { o.Refs = names } }

// generate replaces the source's main with a long history.
func (r *rig) generate(shape githistory.Shape) {
	r.Helper()
	githistory.Import(r, r.src, shape)
	r.sh(r.src, "git reset -q --hard")
}

func TestRangesAndDescribeAgreeWithTheSourceWhereMergesAreMany(t *testing.T) {
	r := newRig(t, "")
	r.generate(githistory.Shape{Commits: 1500, Files: 20, Release: 60})
	const ask = `git describe; git describe --tags; git log -5 --format=%H; git rev-parse HEAD~4; git rev-list $(git describe --abbrev=0)..HEAD; git fsck --no-dangling`
	random := rand.New(rand.NewPCG(3, 4))
	for range 5 {
		r.sh(r.src, fmt.Sprintf("git checkout -q main~%d", random.IntN(200)))
		w := r.create(r.src, "", "", depth(5))
		r.equal(r.harness(w, ask), r.sh(r.src, ask))
		r.equal(r.harness(w, "test $(git rev-list --count --all) -lt 700; git rev-parse --is-shallow-repository"), "true\n")
	}
}

func TestAnOldReleasesFixDoesNotPassForTheNearestTag(t *testing.T) {
	r := newRig(t, `n=1700000000; tick() { n=$((n+1)); export GIT_COMMITTER_DATE="$n +0000"; } # git describe counts by date
		c() { tick; git commit -q --allow-empty -m $1; tick; }; for i in 1 2 3; do c old$i; done; git branch maint; git branch far
		git checkout -q far; for i in $(seq 12); do c far$i; done; git checkout -q main; c new; git merge -q far -m far; git tag -am 2 v2
		git checkout -q maint; for i in $(seq 6); do c fix$i; done; git tag -am 1 v1.1; git checkout -q main; git merge -q maint -m maint`)
	r.equal(r.harness(r.create(r.src, "", "", depth(2)), "git describe"), r.sh(r.src, "git describe"))
}

const branches = `c() { echo $1 > $1; git add $1; git commit -qm $1; }; c one; git tag -am old old-1; c two; git tag -am v v1; git -c advice.nestedTag=false tag -am n nested v1; c three; c four; git tag light
	git checkout -qb other; c secret; git tag -am secret secret-tag; git checkout -qb work main; git checkout -q main; c secret-ahead; git checkout -q work
	for i in 1 2 3 4; do c work$i; done; echo secret > .env; git add .env; git stash -q; git remote add origin https://user:secret@git.test/r`

func TestOnlyRefsThatShowNothingNewCome(t *testing.T) {
	r := newRig(t, branches)
	const leaks = "; (git cat-file --batch-all-objects --batch; find .git -type f -exec cat {} +) | grep -ac secret || true"
	w := r.create(r.src, "", "", depth(2))
	r.equal(r.harness(w, "git for-each-ref --format='%(refname:short) %(subject)' | sed s,origin/HEAD,origin,; git diff --name-only main...; git fsck"+leaks),
		"main four\npaddock base\norigin four\norigin/main four\nlight four\nnested n\nv1 v\nwork1\nwork2\nwork3\nwork4\n0\n")
	r.equal(r.harness(w, "git describe --match 'v*'; git describe --tags"), r.sh(r.src, "git describe --match 'v*'; git describe --tags"))
	r.equal(r.collect(w), Summary{})
	r.equal(r.harness(r.create(r.src, "", "", depth(1)), "git log --all --format=%s"), "base\n")

	// Neither a pack that has more, nor one from before a tag was deleted, is found or built on.
	r.equal(r.harness(r.create(r.src, "", "", refs("other", "secret-tag")), "git show other:secret; git describe other"), "secret\nsecret-tag\n")
	r.sh(r.src, "git tag -am secret gone")
	r.checkout()
	r.sh(r.src, "git tag -d gone; git commit -q --allow-empty -m next")
	r.equal(r.harness(r.checkout(), "true"+leaks), "0\n")
}

func TestARefThatMovedBackTakesItsCommitsAway(t *testing.T) {
	r := newRig(t, branches)
	r.create(r.src, "", "", refs("other"))
	r.sh(r.src, "git branch -f other other~")
	r.equal(r.harness(r.create(r.src, "", "", refs("other")), "git cat-file --batch-all-objects --batch | grep -ac secret || true"), "0\n")
}

func TestTheDefaultBranch(t *testing.T) {
	for script, want := range map[string]string{
		"git branch -m main develop; git update-ref refs/remotes/up/develop develop~3; git symbolic-ref refs/remotes/up/HEAD refs/remotes/up/develop": "develop four\norigin/develop two\n",
		"git update-ref refs/remotes/origin/master main; git branch -D main":                                                                          "master four\norigin/master four\n",
		"git branch -D main": "work base\norigin/work base\n",
		"git branch -f main $(git commit-tree -m unrelated HEAD^{tree})": "",
		"git branch -D main; git branch -m paddock/x":                    "origin/paddock/x base\n",
	} {
		r := newRig(t, branches)
		r.sh(r.src, script)
		r.equal(r.harness(r.checkout(), "git branch -a --format='%(refname:lstrip=2) %(subject)' | grep -v -e '^paddock ' -e HEAD || true"), want)
	}
}

func TestNamedRefs(t *testing.T) {
	r := newRig(t, branches)
	r.sh(r.src, "git update-ref refs/remotes/origin/theirs other; git branch paddock other; git tag tree HEAD^{tree}; git tag twice; git branch twice")
	src, err := Resolve(t.Context(), r.src, "", "")
	r.must(err)
	for _, name := range []string{"absent", "", "--all", "main~1", "stash", "tree", "twice", src.Commit, "main..other", "^main"} {
		r.mentions(CheckRefs(t.Context(), src, []string{name}), fmt.Sprintf("--ref %q", name))
	}
	w := r.create(r.src, "", "", depth(2), refs("theirs", "paddock", "main"))
	r.equal(r.harness(w, "git show -s --format=%s origin/paddock main HEAD; git log --format=%s ..theirs; git log --format=%s ..origin/theirs"), "secret\nsecret-ahead\nbase\nsecret\nsecret\n")

	r.harness(w, "git checkout -q origin/theirs; git checkout -qb mine main; git checkout -q paddock")
	r.equal(r.collect(w), Summary{})
	r.equal(exists(r.top+"/bundle"), false)
	r.harness(w, "git merge -q -m merge theirs")
	sum := r.collect(w)
	r.equal([]any{sum.Commits, sum.Warnings, changed(sum)}, "[1 [] a:secret]")
	r.sh(r.src, "git fetch -q $TOP/bundle HEAD")

	// The pack is made again with the refs, and without one that the source has dropped since.
	r.sh(r.src, "rm -rf ../cache; git tag -d old-1; git prune")
	w, err = Reopen(t.Context(), w.dir)
	r.must(err)
	r.equal(r.harness(w, "git show main:secret-ahead; git cat-file -t v1"), "secret-ahead\ntag\n")
}

func TestATagBeyondTheLimitIsNamed(t *testing.T) {
	r := newRig(t, "")
	r.generate(githistory.Shape{Commits: ancestry.MaxDistance + 100, Files: 1})
	r.sh(r.src, "git tag -am first v0 $(git rev-list --max-parents=0 HEAD)")
	w := r.checkout()
	r.mentions(w.Warnings(), `"refs/tags/v0"`, "--ref")
	r.equal(r.harness(w, "git tag"), "")
}

func TestADamagedSourceStillGivesItsBase(t *testing.T) {
	r := newRig(t, history)
	r.sh(r.src, "printf '%040d\n' 1 > .git/refs/tags/broken; rm -f .git/objects/$(git rev-parse HEAD~2 | sed 's,..,&/,')")
	w := r.checkout()
	r.mentions(w.Warnings(), "shows no tag", "only the base")
	r.equal(r.harness(w, "git log --format=%s"), "base\n")
}

func TestTheNextCommitsPackIsBuiltOnTheLast(t *testing.T) {
	r := newRig(t, "")
	r.generate(githistory.Shape{Commits: 600, Files: 20, Release: 40})
	const ask = "git describe; git describe --tags; git log -50 --format=%H; git fsck --no-dangling; git log -p -20 | cksum"
	r.sh(r.src, "git checkout -q main~3")
	last := r.checkout()
	for _, step := range []string{"git checkout -q main~2", "git checkout -q main", "git commit -q --allow-empty -m x; git tag near", "git commit -q --allow-empty -m y"} {
		r.sh(r.src, step)
		w := r.checkout()
		r.equal([]any{step, r.sh(w.Repos[0].Objects, "find . -name '*.pack' -links +1") != ""}, []any{step, true})
		r.must(last.Remove())
		r.must(PruneCache(t.Context(), PruneOptions{CacheDir: r.top + "/cache", WorkDir: r.top + "/runs", Cutoff: time.Now().Add(time.Hour)}, func(string, time.Time) {}))
		r.equal(exists(last.Repos[0].Objects), false)
		r.equal(r.harness(w, ask), r.sh(r.src, ask))
		last = w
	}
}

func TestASmallDepthHidesWhatAnEarlierRunSaw(t *testing.T) {
	r := newRig(t, history)
	r.create(r.src, "HEAD~", "", depth(2))
	w := r.create(r.src, "", "", depth(2))
	r.equal(r.harness(w, "git cat-file --batch-all-objects --batch-check='%(objectname)' | sort -u"), r.sh(r.src, "git rev-list --objects --no-object-names --no-walk HEAD HEAD~ | sort"))
}

func TestRunsThatRacePackOnceAndReportIt(t *testing.T) {
	r := newRig(t, "")
	r.generate(githistory.Shape{Commits: 5, Files: 2500})
	src, err := Resolve(t.Context(), r.src, "", "")
	r.must(err)
	var group errgroup.Group
	var packed atomic.Int32
	for range 4 {
		k := packer{cacheDir: r.top, src: src, progress: func(detail string) {
			if strings.HasSuffix(detail, " 100%") {
				packed.Add(1)
			}
		}}
		group.Go(func() error {
			_, err := k.load(t.Context(), ancestry.Query{Base: src.Commit, Depth: 50}, nil)
			return err
		})
	}
	r.must(group.Wait())
	r.equal(packed.Load(), 1)
}

func TestASparsePartialClone(t *testing.T) {
	r := newRig(t, submodules+`; : > .gitignore; mkdir in out; for i in 1 2; do echo $i | tee top in/a; echo out $i > out/b; echo '*.o' > out/.gitignore; git add -A; git commit -qm c$i; git tag -am t v$i; done`)
	r.sh(r.top, "git -C src config uploadpack.allowFilter true; git clone -q --filter=blob:none --sparse file://$PWD/src o; git -C o sparse-checkout set in")
	o := r.top + "/o"
	const ask = "ls . in; git status -s; git describe; git log --format=%s; git sparse-checkout list; git fsck"
	w := r.create(o, "", "")
	r.equal(len(w.Warnings()), 1)
	r.equal(r.harness(w, ask), r.sh(o, ask))
	r.harness(w, "echo x >> in/a; git commit -qam work; echo y >> top")
	sum := r.collect(w)
	r.equal([]any{changed(sum), sum.Commits, sum.Warnings}, "[m:in/a m:top 1 []]")
	r.applies(o, w, sum)

	r.equal(r.harness(r.create(o, "", "", func(o *Options) { o.Dirty = true }), "git status -s"), " M in/a\n M top\n")
	r.equal(r.sandbox(r.create("", "", o, mounted), "0:0", ask), r.sh(o, ask))
	r.sh(o, "git sparse-checkout add out")
	r.equal(r.harness(r.create(o, "", ""), "cat out/b"), "out 2\n")
}

func TestATreelessCloneKeepsItsHistory(t *testing.T) {
	r := newRig(t, history+"; git tag -am t v1 HEAD~2")
	r.sh(r.top, "git -C src config uploadpack.allowFilter true; git clone -q --filter=tree:0 file://$PWD/src o")
	const ask = "ls; git describe; git log --format=%s; git status -s"
	w := r.create(r.top+"/o", "", "")
	r.equal(r.harness(w, ask), r.sh(r.src, ask))
	r.harness(w, "echo x >> a; git commit -qam work")
	sum := r.collect(w)
	r.equal([]any{changed(sum), sum.Commits, sum.Warnings}, "[m:a 1 []]")
}

func TestStatusInAWorkdirAgrees(t *testing.T) {
	const rot = `git config filter.rot.clean 'tr a-z n-za-m'; echo '*.rot filter=rot' > .git/info/attributes; `
	for name, script := range map[string]string{
		"staged":             "echo x >> a; echo n > n; git add a n; echo y >> a; git rm -q --cached d/b; echo i > i; git add -N i",
		"same size and time": "echo 5 > a; git add a; touch -r a ../was; echo 6 > a; touch -r ../was a",
		"conflict":           "git checkout -qb o HEAD~2; echo o > a; git commit -qam o; ! git merge -q main",
		"sparse index":       "git sparse-checkout set --sparse-index none",
		"split index":        "git update-index --split-index --index-version 4 --untracked-cache; echo x >> a; git add a",
		"hidden by the user": "git update-index --assume-unchanged a; git update-index --skip-worktree d/b; echo x | tee -a a d/b",
		"fresh filtered":     rot + "echo abc > x.rot; echo abc > y.rot; sleep 0.05; git add .; git commit -qm rot; echo more >> y.rot",
		"global attributes":  `mkdir ../git; echo '* text' > ../git/attributes; git config --global core.attributesFile $TOP/git/attributes; printf 'a\r\n' > w; git add w; touch w`,
		"no modes or links":  "ln -s a l; git add l; git config core.filemode false; git config core.symlinks false; rm l; printf a > l; chmod +x a",
		"no commit":          "rm -rf .git; git init -q; git add a",
		"sha256":             "rm -rf .git; git init -q --object-format=sha256; git add a; git commit -qm a; git add d",
		"moved submodule":    submodules + "; git add .; git commit -qm s; cd vendor/lib; git commit -q --allow-empty -m on; echo x >> lib.txt; git add lib.txt",
		"touched LFS":        "git lfs install; git lfs track '*.bin'; echo 1 | tee x.bin y.bin; git add .; git commit -qm lfs; touch x.bin; echo 2 >> y.bin",
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, history)
			if r.sh(r.src, "command -v git-lfs || true") == "" && strings.Contains(script, "lfs") {
				t.Skip("git-lfs is not installed")
			}
			r.sh(r.src, script)
			const ask = "git status --porcelain=v2; git diff --cached"
			w := r.create("", "", r.src, mounted)
			r.equal(r.sandbox(w, "0:0", ask), r.sh(r.src, ask))
			r.equal(r.collect(w), Summary{})
		})
	}
}

func TestTheHostsSafeDirectoryIsKept(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("only root can give files away")
	}
	for name, trust := range map[string]func(r *rig){
		"in a file": func(r *rig) { r.must(gitcmd.WriteFile(r.top, ".gitconfig", "[safe]\ndirectory="+r.src)) },
		"counted": func(r *rig) {
			r.Setenv("GIT_CONFIG_COUNT", "1")
			r.Setenv("GIT_CONFIG_KEY_0", "safe.directory")
			r.Setenv("GIT_CONFIG_VALUE_0", r.src)
		},
		"from git -c": func(r *rig) { r.Setenv("GIT_CONFIG_PARAMETERS", "'a.b'='c' 'safe.directory'='*'") },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, history)
			r.sh(r.src, "git tag v1; chown -R 4321 .")
			_, err := Resolve(t.Context(), filepath.Join(r.src, "d"), "", "")
			r.mentions(err, "safe.directory")
			trust(r)
			w := r.checkout()
			r.equal([]any{w.Warnings(), r.harness(w, "git tag")}, "[[] v1\n]")
		})
	}
}
