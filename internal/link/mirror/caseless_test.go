package mirror

import (
	"maps"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/paddock-run/paddock/internal/fsutil"
	"github.com/paddock-run/paddock/internal/testrig/caseless"
)

func TestNothingIsLostToAHostThatIgnoresCase(t *testing.T) {
	caseless.Run(t, func(top string) {
		for _, c := range []struct {
			steps        string // a pull follows each line
			lost, missed string
		}{
			{steps: "mv button Button"},
			{steps: "mv src Src"},
			{steps: "mv src Src; mv Src/a Src/A; echo new > Src/b\nmv Src src"},
			{steps: "echo new > Button\nrm button"},
			{steps: "echo new > Button\nrm Button"},
			{steps: "cp -r src SRC; echo new > SRC/b\nrm -r src"},
			{steps: "rm button; mkdir Button; echo new > Button/a"},
			{steps: "echo new > Button", lost: "Button", missed: `"Button" (the host's file system takes it for "button")`},
			{steps: "mkdir Src; echo new > Src/a", lost: "Src", missed: `"Src" (the host's file system takes it for "src")`},
		} {
			for _, shared := range []bool{false, true} {
				here, err := os.MkdirTemp(top, "") //nolint:usetesting // it must be where case is ignored
				check(t, err)
				p := newPairAt(t, here, map[string]string{"button": "1", "src/a": "2"})
				p.here.Shared = shared
				options := SendOptions{Caseless: p.here.IgnoresCase()}
				for step := range strings.Lines(c.steps + "\ntrue") {
					options.Last = step == "true"
					sh := exec.CommandContext(t.Context(), "sh", "-ec", step)
					sh.Dir = p.there.dir
					check(t, sh.Run())
					time.Sleep(clockTick) // or what the step touched would be sent twice
					_, err := p.pull(options)
					check(t, err)
				}
				want := contents(t, p.there.dir)
				maps.DeleteFunc(want, func(name, _ string) bool { return fsutil.WithinSet(name, map[string]bool{c.lost: true}) })
				got := contents(t, here)
				for name, content := range want {
					if got[strings.ToLower(name)] != content || len(got) != len(want) || p.missed.String() != c.missed {
						t.Fatalf("%q, shared %v: the host has %q, want %q; missed: %s", c.steps, shared, got, want, p.missed)
					}
				}
			}
		}
	})
}

// contents leaves out the times, which that file system keeps less exactly.
func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	found := list(t, dir)
	for name, entry := range found {
		found[name], _, _ = strings.Cut(entry, " at ")
	}
	return found
}

func TestAHostThatHeedsCaseGetsBothSpellings(t *testing.T) {
	p := newPair(t, map[string]string{"button": "1"})
	if _, err := os.Stat(p.here.dir + "/BUTTON"); err == nil {
		t.Skip("the temporary directory ignores case")
	}
	write(t, p.there.dir, "Button", "2")
	_, err := p.pull(SendOptions{Caseless: p.here.IgnoresCase()})
	if here := list(t, p.here.dir); err != nil || len(here) != 2 {
		t.Fatalf("the host has %q: %v", here, err)
	}
}
