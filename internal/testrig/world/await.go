package world

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/paddock-run/paddock/internal/testrig"
)

// AwaitFile waits for a file below dir that has this name and holds text, and returns its content.
// Where files are copied, a harness's arrive some seconds after it wrote them.
func (w *World) AwaitFile(dir, name, text string) (content string) {
	w.t.Helper()
	found := false
	look := func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == name {
			data, _ := os.ReadFile(path)
			if found = strings.Contains(string(data), text); found {
				content = string(data)
				return fs.SkipAll
			}
		}
		return nil
	}
	if !testrig.Await(func() bool { return filepath.WalkDir(dir, look) == nil && found }) {
		w.t.Fatalf("no %s with %q came to %s", name, text, dir)
	}
	return content
}
