package gitcheck

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

// changed makes a repository whose last commit has every kind of change.
func changed(t *testing.T, format string) string {
	dir := testrig.TempDir(t)
	commit := func(files map[string]string) {
		for name, content := range files {
			assert.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
		}
		testrig.Git(t, dir, "add", "--all")
		testrig.Git(t, dir, "commit", "--quiet", "--message", "m")
	}
	middle := strings.Repeat("same\n", 9)
	testrig.Git(t, dir, "init", "--quiet", "--object-format", format)
	commit(map[string]string{
		"deleted": "-- a\n", "deleted empty": "", "hunks": "a\n" + middle + "b", "mode": "m\n", "moved": "1\n2\n3\n", "moved and edited": strings.Repeat("other\n", 20),
		"retyped": "r\n", "z binary": "\x00a",
	})
	in := func(name string) string { return filepath.Join(dir, name) }
	assert.NoError(t, os.Remove(in("deleted")), os.Remove(in("deleted empty")), os.Chmod(in("mode"), 0o755), os.Rename(in("moved"), in("n")), os.Chmod(in("n"), 0o755),
		os.Remove(in("moved and edited")), os.Remove(in("retyped")), os.Symlink("mode", in("retyped")))
	commit(map[string]string{
		"added\nempty": "", "hunks": "diff --git a/x b/x\r\n\n" + middle + "@@ c", "o": strings.Repeat("other\n", 21), "z binary": "\x00" + middle,
	})
	return dir
}

func TestEveryCutOfAPatchIsFoundOrChangesItsCounts(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		patch := testrig.Git(t, changed(t, format), "diff-tree", "-r", "--patch", "--binary", "--full-index", "--find-renames", "--no-rename-empty", "HEAD~", "HEAD") + "\n\n"
		whole, err := Patch(strings.NewReader(patch))
		assert.NoError(t, err)
		assert.Equal(t, whole, Counts{Files: 11, Insertions: 5, Deletions: 4, Retyped: true})
		for size := range len(patch) {
			if got, err := Patch(strings.NewReader(patch[:size])); err == nil && got == whole {
				t.Fatalf("a cut after %q is not found", patch[max(0, size-100):size])
			}
		}
		for at := 0; at < len(patch)-200; at += 7 {
			if got, err := Patch(strings.NewReader(patch[:at] + string(make([]byte, 200)) + patch[at+200:])); err == nil && got == whole {
				t.Fatalf("zeros over %q are not found", patch[at:at+200])
			}
		}
	}
}

func TestALineMayBeOfAnyLength(t *testing.T) {
	got, err := Patch(strings.NewReader("diff --git a/a b/a\nindex 1..2\n--- a/a\n+++ b/a\n@@ -0,0 +1 @@\n+" + strings.Repeat("-", 1<<18) + "\n"))
	assert.NoError(t, err)
	assert.Equal(t, got, Counts{Files: 1, Insertions: 1})
}

func TestEveryCutOfABundleIsFound(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		dir := changed(t, format)
		testrig.Git(t, dir, "bundle", "create", "--quiet", "bundle", "HEAD", "^HEAD~")
		bundle := []byte(assert.Read(t, dir, "bundle"))
		check := func(data []byte) error { return Bundle(bytes.NewReader(data), int64(len(data))) }
		assert.NoError(t, check(bundle))
		for size := range len(bundle) {
			if check(bundle[:size]) == nil {
				t.Fatalf("a cut at %d of %d is not found", size, len(bundle))
			}
		}
		if bundle[len(bundle)-50]++; check(bundle) == nil {
			t.Error("a changed byte is not found")
		}
	}
}
