package worktree

import (
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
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

func TestGitWorksOnTheHostAfterAMove(t *testing.T) {
	r := newRig(t, submodules)
	w, err := Reopen(t.Context(), r.moveState(r.checkout(), "mv").dir)
	r.must(err)
	r.equal(r.harness(w, "git log --format=%s; git -C vendor/lib log --format=%s"), "base\nl\n")
}

func TestADamagedPackIsRebuilt(t *testing.T) {
	for name, damage := range map[string]string{
		"cut pack":        "truncate -s -30 objects/pack/*.pack",
		"changed byte":    "printf '\\377' | dd of=$(echo objects/pack/*.pack) bs=1 seek=200 conv=notrunc",
		"empty index":     ": > $(echo objects/pack/*.idx)",
		"no objects":      "rm -r objects/pack",
		"cut listing":     "truncate -s 20 listing",
		"source repacked": ": > $(echo objects/pack/*.pack); git -C $TOP/src -c pack.compression=0 repack -qadF",
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, history)
			older := r.checkout()
			mounted, err := os.Stat(older.Repos[0].Objects)
			r.must(err)
			r.sh(r.top, "cd cache/*; chmod -R u+w .; "+damage)
			for _, w := range []*Workspace{r.checkout(), older} {
				r.equal(r.harness(w, "git fsck --full 2>&1; git log -p | grep -c ^commit"), "5\n")
			}
			now, err := os.Stat(older.Repos[0].Objects)
			r.must(err)
			r.equal(os.SameFile(mounted, now), true)
			r.equal(isIntact(filepath.Dir(older.Repos[0].Objects)), true)
		})
	}
}

func TestAWorkspaceOutlivesItsPacks(t *testing.T) {
	r := newRig(t, history+"\n"+submodules)
	w := r.create(r.src, "", "", func(o *Options) { o.Depth = 2 })
	r.sh(r.top, "rm -rf cache")
	w, err := Reopen(t.Context(), w.dir)
	r.must(err)
	r.equal(r.harness(w, "git cat-file --batch-all-objects --batch-check | grep -c commit; git -C vendor/lib log --format=%s"), "2\nl\n")

	// An entry with no checksum is not known to be damaged, so it stays if the source has gone.
	r.sh(r.top, "rm -rf src cache/*/checksum")
	w.Repair(t.Context())
	r.harness(w, "echo x >> a")
	r.equal(changed(r.collect(w)), "m:a")
}

func TestARebuiltPackKeepsTheListingOfTheFirstRelease(t *testing.T) {
	r := newRig(t, history)
	w := r.checkout()
	dir := filepath.Dir(w.Repos[0].Objects)
	released := struct{ Shallow, Index string }{Index: "DIRC"}
	r.must(save(filepath.Join(dir, listingFile), released, os.WriteFile))
	r.must(os.Remove(filepath.Join(dir, checksumFile)))
	w.Repair(t.Context())
	r.equal(isIntact(dir), true)
	released.Index = ""
	r.must(load(filepath.Join(dir, listingFile), &released))
	r.equal(released.Index, "DIRC")
}

func TestNoPackIsMadeFromAWorkdirsSubmodule(t *testing.T) {
	r := newRig(t, submodules)
	w := r.create("", "", r.src, mounted)
	r.sh(r.top, "rm -rf cache")
	r.collect(w)
	r.equal([]bool{exists(w.Repos[0].Objects), exists(w.Repos[1].Objects)}, "[true false]")
}

// A loss of power leaves zeros in a file that was not synced, and gob reads zeros as empty values.
func TestZerosInTheManifestAreNoticed(t *testing.T) {
	r := newRig(t, "for n in $(seq 20); do echo $n > file$n; done")
	w := r.checkout()
	whole, err := os.ReadFile(w.path("manifest"))
	r.must(err)
	for start := 0; start < len(whole); start += 16 {
		zeroed := slices.Clone(whole)
		clear(zeroed[start:min(start+256, len(whole))])
		r.must(os.WriteFile(w.path("manifest"), zeroed, 0o600))
		if w.Check() == nil && !slices.Equal(zeroed, whole) {
			t.Errorf("zeros from byte %d of %d went unnoticed", start, len(whole))
		}
	}
	r.must(os.WriteFile(w.path("manifest"), whole[:len(whole)-crc32.Size], 0o600)) // as the first release wrote it
	r.must(w.Check())
}
