package treecopy_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/paddock-run/paddock/internal/fsutil/treecopy"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

func write(t *testing.T, dir, name, content string) string {
	t.Helper()
	name = filepath.Join(dir, name)
	assert.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(content), 0o600))
	return name
}

func TestACopyHasTheModesAndTimesButNoSetuid(t *testing.T) {
	from, to := testrig.TempDir(t), testrig.TempDir(t)
	for i := range 100 { // more directories than workers
		write(t, from, fmt.Sprintf("many/%d/deep/file", i), fmt.Sprint(i))
	}
	program, then := write(t, from, "locked/program", "content"), time.Unix(1e9, 123456789)
	assert.NoError(t, os.Chmod(program, 0o555|fs.ModeSetuid), os.Chtimes(program, then, then), os.Chmod(filepath.Dir(program), 0o555),
		os.Symlink("/nowhere", filepath.Join(from, "link")), syscall.Mkfifo(filepath.Join(from, "fifo"), 0o600))
	assert.NoError(t, treecopy.Copy(t.Context(), from, to, treecopy.Options{}))

	assert.Equal(t, len(assert.Snapshot(t, filepath.Join(to, "many"))), len(assert.Snapshot(t, filepath.Join(from, "many"))))
	assert.Equal(t, assert.Read(t, to, "many/99/deep/file")+assert.Read(t, to, "locked/program"), "99content")
	original, _ := os.Stat(program)
	file, _ := os.Stat(filepath.Join(to, "locked/program"))
	dir, _ := os.Stat(filepath.Join(to, "locked"))
	link, _ := os.Readlink(filepath.Join(to, "link"))
	assert.Equal(t, fmt.Sprintln(file.Mode(), file.ModTime().Equal(then), os.SameFile(original, file), dir.Mode(), link), "-r-xr-xr-x true false dr-xr-xr-x /nowhere\n")
	assert.Absent(t, to, "fifo")
}

func TestWhatIsThereStaysAndNoLinkIsFollowed(t *testing.T) {
	from, to, outside := testrig.TempDir(t), testrig.TempDir(t), testrig.TempDir(t)
	for _, name := range []string{"dir/kept", "dir/new", "linked/file", "file", "skipped/file"} {
		write(t, from, name, "theirs")
	}
	write(t, to, "dir/kept", "ours")
	assert.NoError(t, os.Symlink(outside, filepath.Join(to, "linked")), os.Symlink(filepath.Join(outside, "file"), filepath.Join(to, "file")))
	assert.NoError(t, treecopy.Copy(t.Context(), from, to, treecopy.Options{Skip: func(name string) bool { return name == "skipped" }}))
	assert.Equal(t, assert.Read(t, to, "dir/kept")+" "+assert.Read(t, to, "dir/new"), "ours theirs")
	assert.Absent(t, outside, "file")
	assert.Absent(t, to, "skipped")
}
