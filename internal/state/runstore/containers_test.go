package runstore

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/paddock-run/paddock/container"
)

func TestAContainerIsOursOnlyIfItsStateDirectoryIsGone(t *testing.T) {
	j := create(t)
	must(t, j.store.NoteContainer(j.ID, container.Endpoint{Runtime: "docker"}))
	original, moved := j.store.dir, filepath.Join(t.TempDir(), "moved")
	must(t, os.Rename(original, moved))
	store := get(Open(moved))
	if get(store.Container(j.ID)).Copied {
		t.Error("a directory that was moved gave up its container")
	}
	// As for another user's home, which a mode would not close to root.
	must(t, os.Symlink(original, original))
	if !get(store.Container(j.ID)).Copied {
		t.Error("the container of a directory that cannot be looked at would be removed")
	}
}
