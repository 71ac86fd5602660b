package assert

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// largestRead keeps a harness's huge or sparse file out of the test's memory.
const largestRead = 16 << 20

// Read returns the content of a file that has to be there. Its path is the elements, joined.
func Read(t testing.TB, elements ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(elements...))
	NoError(t, err)
	return string(data)
}

// Absent fails the test if anything, even a broken link, has the path.
func Absent(t testing.TB, elements ...string) {
	t.Helper()
	if _, err := os.Lstat(filepath.Join(elements...)); !os.IsNotExist(err) {
		t.Errorf("%s is there (%v)", filepath.Join(elements...), err)
	}
}

// Snapshot returns the mode, size and content of everything in dir, by its path below dir, as in "/src/main.go".
func Snapshot(t testing.TB, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	NoError(t, filepath.Walk(dir, func(name string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		var size int64
		var content []byte
		if info.Mode().IsRegular() {
			if size = info.Size(); size < largestRead {
				content, err = os.ReadFile(name)
			}
		}
		files[strings.TrimPrefix(name, dir)] = fmt.Sprintf("%v %d %s", info.Mode(), size, content)
		return err
	}))
	return files
}

// Freeze returns a check that dir is still what it is now.
func Freeze(t testing.TB, dir string) func() {
	t.Helper()
	before := Snapshot(t, dir)
	return func() {
		t.Helper()
		after := Snapshot(t, dir)
		for name := range after {
			if before[name] != after[name] {
				t.Errorf("%s%s was written", dir, name)
			}
		}
		for name := range before {
			if _, kept := after[name]; !kept {
				t.Errorf("%s%s was removed", dir, name)
			}
		}
	}
}

// Nowhere fails the test if the path or the content of a file in dir holds one of texts.
func Nowhere(t testing.TB, dir string, texts ...string) {
	t.Helper()
	for name, content := range Snapshot(t, dir) {
		for _, text := range texts {
			if strings.Contains(name, text) || strings.Contains(content, text) {
				t.Errorf("%s%s holds %q", dir, name, text)
			}
		}
	}
}
