package testrig_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/paddock-run/paddock/internal/testrig"
)

func TestTempDirIsRemovedWithLockedDirectories(t *testing.T) {
	var dir string
	t.Run("use", func(t *testing.T) {
		dir = testrig.TempDir(t)
		if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o755 {
			t.Errorf("other users cannot enter it: %v, %v", info, err)
		}
		if err := errors.Join(
			os.MkdirAll(filepath.Join(dir, "a/b/c"), 0o755),
			os.Chmod(filepath.Join(dir, "a/b"), 0o555),
			os.Chmod(filepath.Join(dir, "a"), 0),
		); err != nil {
			t.Fatal(err)
		}
	})
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("after the test: %v, want it gone", err)
	}
}

func TestNewRepoIgnoresTheUsersGitSettings(t *testing.T) {
	home := t.TempDir()
	if err := os.WriteFile(filepath.Join(home, ".gitconfig"), []byte("[not valid"), 0o644); err != nil {
		t.Fatal(err)
	}
	t.Setenv("HOME", home)
	t.Setenv("GIT_DIR", home)

	repo := testrig.NewRepo(t, map[string]string{".gitignore": "*.log\n", "dir/a.log": "kept\n"})
	if got := testrig.Git(t, repo, "show", "main:dir/a.log"); got != "kept" {
		t.Errorf("the commit holds %q", got)
	}
}
