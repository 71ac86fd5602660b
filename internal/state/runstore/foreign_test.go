package runstore

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

func TestADirectoryWithOthersFilesIsNotTakenOver(t *testing.T) {
	for name, refused := range map[string]bool{"containers/Dockerfile": true, "cache/photos/a.jpg": true, "notes.txt": false} {
		dir := t.TempDir()
		must(t, os.CopyFS(dir, fstest.MapFS{name: {}}))
		_, err := Open(dir)
		if got := err != nil && strings.Contains(err.Error(), "not paddock's"); got != refused {
			t.Errorf("with %s: %v", name, err)
		}
		if _, err := os.Stat(filepath.Join(dir, "format")); refused && err == nil {
			t.Errorf("with %s, the next try would take it", name)
		}
	}
}
