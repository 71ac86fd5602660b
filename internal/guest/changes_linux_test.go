package guest

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/paddock-run/paddock/internal/link/mirror"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

// pulled returns an open file two directories down, and a watch that has seen one pull of its tree.
func pulled(t *testing.T, limit int) (*os.File, *changeWatch) {
	dir, w := t.TempDir(), newChangeWatch()
	assert.NoError(t, os.MkdirAll(filepath.Join(dir, "a/b"), 0o700))
	open, err := os.Create(filepath.Join(dir, "a/b/file"))
	assert.NoError(t, err)
	w.limit = limit
	w.wait(nil)
	_, err = mirror.Open(dir, "part", nil).Send(io.Discard, mirror.SendOptions{BeforeListing: w.add})
	assert.NoError(t, err)
	t.Cleanup(func() {
		_ = open.Close()
		w.wait(t.Context().Done())
	})
	return open, w
}

func TestEveryKindOfChangeIsAnnounced(t *testing.T) {
	for name, change := range map[string]func(open *os.File) error{
		"a write to an open file": func(open *os.File) error { _, err := open.WriteString("x"); return err },
		"a truncation":            func(open *os.File) error { return open.Truncate(5) },
		"a mode":                  func(open *os.File) error { return open.Chmod(0o755) },
		"a new directory":         func(open *os.File) error { return os.Mkdir(open.Name()+"2", 0o700) },
		"a new link":              func(open *os.File) error { return os.Symlink("file", open.Name()+"2") },
		"a rename":                func(open *os.File) error { return os.Rename(open.Name(), open.Name()+"2") },
		"a removal":               func(open *os.File) error { return os.Remove(open.Name()) },
	} {
		t.Run(name, func(t *testing.T) {
			open, w := pulled(t, 10)
			assert.Equal(t, len(w.changed), 0, "changes after a pull")
			assert.NoError(t, change(open))
			testrig.Eventually(t, "the change is announced", func() bool { return len(w.changed) == 1 })
		})
	}
}

func TestMoreDirectoriesThanCanBeWatchedCountAsChanged(t *testing.T) {
	_, w := pulled(t, 2)
	assert.Equal(t, len(w.changed), 1)
}
