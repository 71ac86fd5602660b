package tempdir

import (
	"os"
	"path/filepath"
	"testing"
)

func TestSweepTakesOnlyWhatFitsAndIsNotHeld(t *testing.T) {
	parent := t.TempDir()
	held, remove, err := Make(parent, "ours-")
	if err != nil {
		t.Fatal(err)
	}
	dead, foreign := filepath.Join(parent, "ours-dead"), filepath.Join(parent, "theirs")
	for _, dir := range []string{dead, foreign} {
		if err := os.MkdirAll(filepath.Join(dir, "inner"), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	Sweep(parent, "ours-*")
	for dir, want := range map[string]bool{held: true, foreign: true, dead: false} {
		if _, err := os.Stat(dir); (err == nil) != want {
			t.Errorf("%s: kept is %v, want %v", dir, err == nil, want)
		}
	}
	if err := remove(); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(held); err == nil {
		t.Error("remove left the directory")
	}
}
