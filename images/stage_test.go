package images

import (
	"maps"
	"os"
	"syscall"
	"testing"
)

func stagingTree(t *testing.T) string {
	t.Helper()
	return writeTree(t, t.TempDir(), map[string]string{
		"Dockerfile": "FROM scratch\nCOPY src /", "unrelated": "x", "src/sub/a": "a", "src/link": "-> /etc/passwd",
	})
}

func TestStagingCopiesExactlyTheRecipe(t *testing.T) {
	dir, temp := stagingTree(t), t.TempDir()
	check(t, os.Chmod(dir+"/src/sub", 0o555))
	t.Cleanup(func() { check(t, os.Chmod(dir+"/src/sub", 0o755)) })
	recipe := recipeIn(t, dir)
	writeTree(t, dir, map[string]string{"src/added-later": "x"})
	check(t, recipe.withStaged(t.Context(), temp, func(staged string) error {
		root, err := os.OpenRoot(staged)
		check(t, err)
		defer root.Close()
		files, err := scanContext(root, []string{wholeContext}, nil)
		if !maps.Equal(files, recipe.files) {
			t.Errorf("staged %v, want %v", files, recipe.files)
		}
		return err
	}))
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("left %v behind", left)
	}
}

func TestStagingRefusesWhatChanged(t *testing.T) {
	outside := writeTree(t, t.TempDir(), map[string]string{"a": "a"})
	for name, change := range map[string]func(t *testing.T, dir string){
		"content":        func(t *testing.T, dir string) { writeTree(t, dir, map[string]string{"src/sub/a": "b"}) },
		"link target":    func(t *testing.T, dir string) { writeTree(t, dir, map[string]string{"src/link": "-> x"}) },
		"parent to link": func(t *testing.T, dir string) { writeTree(t, dir, map[string]string{"src/sub": "-> " + outside}) },
		"mode":           func(t *testing.T, dir string) { check(t, os.Chmod(dir+"/src/sub/a", 0o755)) },
		"removed":        func(t *testing.T, dir string) { check(t, os.Remove(dir+"/src/sub/a")) },
		"file to FIFO": func(t *testing.T, dir string) {
			check(t, os.Remove(dir+"/src/sub/a"))
			check(t, syscall.Mkfifo(dir+"/src/sub/a", 0o644))
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir, temp := stagingTree(t), t.TempDir()
			recipe := recipeIn(t, dir)
			change(t, dir)
			wantError(t, recipe.withStaged(t.Context(), temp, func(string) error { return nil }), "changed since")
			if left, _ := os.ReadDir(temp); len(left) > 0 {
				t.Errorf("left %v behind", left)
			}
		})
	}
}
