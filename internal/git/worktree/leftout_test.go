package worktree

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/internal/git/gitcmd"
)

// generated lists the directories that are named as ignored by the harness's rules.
func generated(sum Summary) string {
	var names []string
	for _, left := range sum.LeftOut {
		if left.Reason == reasonGenerated {
			names = append(names, left.Path)
		}
	}
	return strings.Join(names, " ")
}

func TestNewDirectoriesThatTheHarnessIgnoresWhole(t *testing.T) {
	const files = `f() { for n; do mkdir -p "$(dirname $n)"; echo $n > $n; done; }; `
	for name, c := range map[string]struct{ script, changed, left string }{
		"from inside":       {"f .venv/cfg .venv/lib/a; echo '*' > .venv/.gitignore", "", ".venv/"},
		"from above":        {"f node_modules/a/b old/node_modules/c; echo node_modules/ >> .gitignore", "m:.gitignore", "node_modules/ old/node_modules/"},
		"in a new project":  {"f app/a app/x/y/dist/b app/x/y/z; echo dist > app/.gitignore", "a:app/.gitignore a:app/a a:app/x/y/z", "app/x/y/dist/"},
		"file by file":      {"f c/a.pyc c/d/b.pyc c/e.log; mkdir c/empty; echo '*.pyc' >> .gitignore", "m:.gitignore", "c/"},
		"by info/exclude":   {"f out/a; echo /out >> .git/info/exclude", "", "out/"},
		"a repository":      {"git init -q dep; f dep/a; echo '*' > dep/.gitignore", "", "dep/"},
		"not whole":         {"f c/a.pyc c/d/b.pyc c/z/z.py; echo '*.pyc' >> .gitignore", "m:.gitignore a:c/a.pyc a:c/z/z.py", "c/d/"},
		"with an exception": {`f d/a; printf '*\n!.gitignore\n' > d/.gitignore`, "a:d/.gitignore a:d/a", ""},
		"not new":           {"f old/new; echo '*' > old/.gitignore", "a:old/.gitignore a:old/new", ""},
		"not a directory":   {"f a; ln -s old b; printf 'a\nb\n' >> .gitignore", "m:.gitignore a:a a:b", ""},
		"committed":         {"f dist/a dist/sub/b; echo dist >> .gitignore; git add -f dist/a; git commit -qm c", "m:.gitignore a:dist/a", "dist/sub/"},
		"by the base alone": {"f logs/a.log; mkdir empty", "", ""},
		"linked rules":      {"f d/a; echo '*' > $TOP/rules; ln -s $TOP/rules d/.gitignore", "a:d/.gitignore a:d/a", ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "echo '*.log' > .gitignore; mkdir old; echo a > old/a")
			w := r.checkout()
			r.harness(w, files+c.script)
			sum := r.collect(w)
			r.equal([]any{changed(sum), generated(sum), sum.Warnings}, []any{c.changed, c.left, "[]"})
			r.harness(w, "ls "+c.left)
		})
	}
}

func TestTheHarnesssRulesInAWorkdirAndASubmodule(t *testing.T) {
	r := newRig(t, submodules+"; mkdir app; echo a > app/a")
	for _, c := range []struct {
		w   *Workspace
		dir string
	}{{r.checkout(), "vendor/lib/"}, {r.create("", "", r.src+"/app"), ""}} {
		r.harness(c.w, "cd ./"+c.dir+"; mkdir gen; touch gen/a; echo /gen >> .gitignore")
		r.equal(generated(r.collect(c.w)), c.dir+"gen/")
	}
}

func TestManyIgnoredDirectoriesCrowdNothingOut(t *testing.T) {
	r := newRig(t, "echo '*.o' > .gitignore")
	w := r.checkout()
	r.harness(w, "echo 'd*/' >> .gitignore; mkdir $(seq -f d%g 150); touch $(seq -f d%g/x 150) z.o; mkfifo z")
	sum := r.collect(w)
	r.equal([]any{changed(sum), len(sum.Unnamed), len(sum.LeftOut)}, []any{"m:.gitignore", 50, maxLeftOut + 2})
}

func TestRulesPastALimitHideNothing(t *testing.T) {
	r := newRig(t, "")
	w := r.checkout()
	r.harness(w, "mkdir a b; echo '*' | tee a/.gitignore > b/.gitignore; truncate -s 9M a/.gitignore b/.gitignore")
	sum := r.collect(w)
	r.equal([]string{changed(sum), generated(sum)}, "[a:b/.gitignore a/]")
	r.mentions(sum.Warnings, "more than 16 MiB")

	root, err := os.OpenRoot(w.Root())
	r.must(err)
	defer root.Close()
	r.must(gitcmd.Init(r.top+"/judge", false, ""))
	// Git backtracks on this pattern for days, or answers at once where it has been mended.
	r.harness(w, "echo '"+strings.Repeat("*a", 40)+"*[b]' > .gitignore")
	own := w.newHarnessRules(t.Context(), root, newIgnorer(&rules{}, r.top+"/judge"))
	defer own.close()
	own.timeLeft = 0
	for own.err == nil {
		own.ignored("", []string{strings.Repeat("a", 200)})
	}
	r.equal(own.err, errSlowRules)
}

func TestTheGlobalIgnoreFileCounts(t *testing.T) {
	const write = `printf '*.swp\n.idea/\n*.keep' > `
	for name, script := range map[string]string{
		"default":    "mkdir $TOP/git; " + write + "$TOP/git/ignore",
		"configured": "git config --global core.excludesFile '~/rules'; " + write + "$TOP/rules",
		"included":   "git config --global includeIf.gitdir:$TOP/src/.path more; git config -f $TOP/more core.excludesFile $TOP/rules; " + write + "$TOP/rules",
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, submodules)
			r.sh(r.src, script+"; echo '!*.keep' > .git/info/exclude")
			w := r.checkout()
			r.equal(r.harness(w, "mkdir .idea; touch .idea/a a.swp a.keep vendor/lib/b.swp; git status -s; : > .git/info/exclude"), "?? a.keep\n")
			sum := r.collect(w)
			r.equal([]any{changed(sum), sum.LeftOut}, "[a:a.keep [{.idea/ ignored} {a.swp ignored} {vendor/lib/b.swp ignored}]]")
		})
	}
}

func TestTheGlobalIgnoreFileCountsInAnyWorkdir(t *testing.T) {
	r := newRig(t, "mkdir app ../plain ../git; git init -q ../unborn; echo '*.swp' > ../git/ignore")
	for _, dir := range []string{"/src/app", "/plain", "/unborn"} {
		w := r.create("", "", r.top+dir)
		r.harness(w, "touch a a.swp")
		r.equal(changed(r.collect(w)), "a:a")
		if len(w.Repos) > 0 {
			r.mentions(r.sh(w.path(w.gitDir(0)), "cat info/exclude"), "*.swp")
		}
	}
}

func TestARepositoryCannotChooseTheGlobalIgnoreFile(t *testing.T) {
	r := newRig(t, "echo private > ../key; ln -s ../key rules")
	t.Chdir(r.src)
	for _, setting := range []string{"core.excludesFile $TOP/key", "--global core.excludesFile rules", "--global core.excludesFile /dev/null"} {
		r.sh(r.src, "git config "+setting)
		w := r.checkout()
		r.equal([]any{r.harness(w, "grep private .git/info/exclude || true"), w.Warnings()}, "[ []]")
	}
}

func TestDeletedIgnoredFilesOfAWorkdirAreNamed(t *testing.T) {
	r := newRig(t, `printf '.env\n*.log\nkeys/\ndeps/\n' > .gitignore; mkdir -p keys/a deps; touch .env kept.log keys/a/gone keys/kept deps/kept; mkfifo pipe`)
	w := r.create("", "", r.src)
	r.harness(w, "touch deps/new; echo more >> kept.log; rm pipe")
	r.equal(r.collect(w).Warnings, "[]")
	r.harness(w, "rm .env keys/a/gone")
	warnings := r.collect(w).Warnings
	r.equal(len(warnings), 2)
	r.mentions(warnings, `deleted from --workdir (".env")`, `("keys/") were deleted from --workdir ("keys/a/gone")`)
}

func TestStrandedWorkIsNamed(t *testing.T) {
	const detached = "git checkout -q --detach; echo x >> a; git commit -qam x; git rev-parse --short=12 HEAD; "
	for name, c := range map[string]struct{ script, want string }{
		"stash":              {"echo x >> a; git stash -q", `git stash ("/workspace")`},
		"packed stash":       {"echo x >> a; git stash -q; git pack-refs --all", `git stash ("/workspace")`},
		"submodule's stash":  {"cd vendor/lib; touch new; git stash -qu", `git stash ("/workspace/vendor/lib")`},
		"popped":             {"echo x >> a; git stash -q; git stash pop -q", ""},
		"abandoned":          {detached + "git checkout -q paddock", "detached HEAD (ID)"},
		"abandoned for more": {detached + "git switch -q paddock; git commit -qm y --allow-empty", "detached HEAD (ID)"},
		"still detached":     {detached, ""},
		"given a branch":     {detached + "git checkout -qb topic", ""},
		"merged":             {detached + "git checkout -q paddock; git merge -q HEAD@{1}", ""},
		"only visited":       {"git checkout -q HEAD~1 2>&1; git checkout -q paddock", ""},
		"amended":            {"echo x >> a; git commit -qam x; git checkout -qb t; git checkout -q paddock; git branch -qD t; git commit -q --amend -m y", ""},
		"pruned":             {detached + "git checkout -q paddock; id=$(git rev-parse HEAD@{1}); rm -f .git/objects/$(echo $id | sed 's|..|&/|')", ""},
	} {
		t.Run(name, func(t *testing.T) {
			script := "echo 1 > a; git add a; git commit -qm first"
			if strings.Contains(c.script, "vendor") {
				script = submodules
			}
			r := newRig(t, script)
			w := r.checkout()
			id := strings.TrimSpace(r.harness(w, c.script))
			warnings := r.collect(w).Warnings
			r.equal(len(warnings), min(1, len(c.want)))
			r.mentions(warnings, strings.Replace(c.want, "ID", fmt.Sprintf("%q", id), 1))
		})
	}
}

func TestAllThatIsInTheBundleIsShown(t *testing.T) {
	r := newRig(t, "echo of-the-base > a")
	w := r.checkout()
	r.harness(w, `printf '\0in-a-blob' > in-a-name; git add .; git commit -qm in-a-message; git rm -q in-a-name; git commit -qm undo
		git checkout -qb in-a-branch; echo aside > b; git add b; git commit -qm b; git checkout -q paddock; git gc -q`)
	var committed bytes.Buffer
	_, err := w.Collect(t.Context(), CollectOptions{Committed: &committed})
	r.must(err)
	r.mentions(&committed, "in-a-blob", "in-a-name", "in-a-message", "in-a-branch", "aside")
	r.equal(strings.Contains(committed.String(), "of-the-base"), false)
}
