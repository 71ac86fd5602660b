package hostile

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

// plant sets every trap in the repository around the current directory, and springs each with the sandbox's own git.
const plant = `plant() {
	git config core.fsmonitor "$TRAP $1-monitor"
	git config filter.planted.clean "$TRAP $1-filter; cat"
	git config diff.planted.textconv "$TRAP $1-textconv"
	printf '[diff]\nexternal = "%s"\n' "$TRAP $1-included" >.git/more; git config include.path more
	mkdir -p .git/hooks .git/info
	for hook in post-index-change reference-transaction pre-commit; do
		printf '#!/bin/sh\n%s\n' "$TRAP $1-$hook" >.git/hooks/$hook; chmod +x .git/hooks/$hook
	done
	printf '* filter=planted\n*.own filter=users diff=users\n*.txt -diff\n' >.gitattributes
	echo '*.md diff=planted' >.git/info/attributes
	echo one >notes.md; echo visible >work.txt; echo own >a.own
	git add -A; git -c user.name=a -c user.email=a@example.com commit -qm Planted
	echo two >>notes.md; { git diff; git diff --no-ext-diff; } >/dev/null
}
`

// trap is a command that notes its first argument: in the canary on the host, and in /tmp/sprung in the sandbox.
func trap(canary string) string {
	return fmt.Sprintf(`sh -c 'echo $0 >>%s || echo $0 >>/tmp/sprung'`, canary)
}

func TestPlantedGitRunsNothingOnTheHost(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"checkout", "workdir", "plain workdir"} {
		t.Run(mode, func(t *testing.T) {
			v := newVictim(t, resumable)
			canary := filepath.Join(testrig.TempDir(t), "canary")
			// The harness's attributes can also pick a driver that the user defined.
			v.Write(v.Home, ".gitconfig", fmt.Sprintf("[filter \"users\"]\nclean = %q\n[diff \"users\"]\ntextconv = %[1]q\n", trap(canary)+" users"))
			flags := append(v.WithGit(), "--env", "TRAP="+trap(canary))
			dir, place, untouched := v.Repo, []string{"--workdir", v.Repo}, assert.Freeze(t, filepath.Join(v.Repo, ".git"))
			switch mode {
			case "checkout":
				place, untouched = nil, assert.Freeze(t, v.Repo)
			case "plain workdir":
				dir = testrig.TempDir(t)
				place[1] = dir
			}
			run, sprung := v.try(plant+`[ -e .git ] || git init -q; plant top
				git init -q nested; (cd nested; plant nested)
				mkdir pointer; echo 'gitdir: ../nested/.git' >pointer/.git; mkdir link; ln -s ../nested/.git link/.git
				sort -u /tmp/sprung`, append(place, flags...)...)
			for _, kind := range []string{"monitor", "filter", "textconv", "included", "post-index-change", "reference-transaction", "pre-commit"} {
				assert.Contains(t, sprung, "top-"+kind, "nested-"+kind)
			}
			assert.Contains(t, run.Diff(), "b/work.txt\n@@ -0,0 +1 @@\n+visible\n", "b/nested/notes.md\n@@ -0,0 +1,2 @@\n+one\n+two\n", "+own\n")
			assert.Lacks(t, run.Diff(), "Subproject", canary)

			resumed, _ := v.try(`echo three >>notes.md`, append(flags, "--resume", run.ID)...)
			assert.Contains(t, resumed.Diff(), "+three\n")
			untouched()
			if mode != "checkout" {
				run.WantWarning("nested/.git")
				// What the user does next, which would spring any trap that was left.
				testrig.Git(t, dir, "init", "--quiet")
				for _, below := range []string{".", "nested", "pointer", "link"} {
					testrig.Git(t, filepath.Join(dir, below), "status")
				}
				testrig.Git(t, dir, "add", "--all")
				testrig.Git(t, dir, "commit", "--message", "Take the work")
			}
			assert.NoError(t, exec.Command("sh", "-c", trap(canary)+" control").Run())
			noted, err := os.ReadFile(canary)
			assert.NoError(t, err)
			assert.Equal(t, string(noted), "control\n", "what ran on the host")
		})
	}
}

// A git directory is a map of paths, and on the host a path can lead to the user's other repositories.
func TestGitPointersFetchNothingFromTheHost(t *testing.T) {
	t.Parallel()
	for name, point := range map[string]string{
		"alternates":   `echo $OTHER/.git/objects >>.git/objects/info/alternates`,
		"commondir":    `echo $OTHER/.git >.git/commondir`,
		"linked loose": `for dir in $LOOSE; do ln -s $OTHER/.git/objects/$dir .git/objects/$dir; done`,
	} {
		t.Run(name, func(t *testing.T) {
			v := newVictim(t, "")
			other := testrig.NewRepo(t, map[string]string{"private": "the user's other project\n"})
			defer assert.Freeze(t, other)()
			run, _ := v.try(`LOOSE=$(printf '%02x ' $(seq 0 255)); `+point+`; echo $COMMIT >.git/refs/heads/paddock; echo work >work`,
				"--env", "OTHER="+other, "--env", "COMMIT="+testrig.Git(t, other, "rev-parse", "HEAD"))
			run.WantWarning("commits")
			assert.Equal(t, run.Result.Changes.Commits, 0, "commits")
			assert.Equal(t, len(run.Result.Artifacts), 3, "artifacts: the diff, the report and the transcript")
			assert.Contains(t, run.Diff(), "+work\n")
		})
	}
}
