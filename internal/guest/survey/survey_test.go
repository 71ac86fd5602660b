package survey

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock-run/paddock/internal/link"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

// openDirs makes an image in which anyone may write these directories.
func openDirs(t *testing.T, names ...string) (root string) {
	root = t.TempDir()
	for _, name := range names {
		assert.NoError(t, os.MkdirAll(filepath.Join(root, name), 0o755), os.Chmod(filepath.Join(root, name), 0o777))
	}
	return root
}

func TestWhatCannotBeMountedIsPassedOver(t *testing.T) {
	root := openDirs(t, ".", "etc", "etc/app", "go", "go/bin", "tmp", "tmp/in", "a:b", "line\nbreak", "srv", "srv/other", "srv/work")
	assert.NoError(t, os.Symlink("/srv/work", root+"/workspace"), os.Symlink("tmp", root+"/scratch"), os.WriteFile(root+"/file", nil, 0o644))
	order := link.Survey{Reserved: []string{"/tmp", "/workspace"}, Volumes: []string{"/", "/scratch/x", "/file", "/go/bin/", "relative"}}
	var found []string
	for _, dir := range Run(root, order).Dirs {
		found = append(found, dir.Path)
	}
	assert.Equal(t, strings.Join(found, " "), "/go/bin /relative /etc/app /go /srv/other")
}

func TestFindingsAreBounded(t *testing.T) {
	names := []string{"a", "a/" + strings.Repeat("deep/", maxDepth+1)}
	for i := range link.MaxImageDirs + 2 {
		names = append(names, fmt.Sprint("d", i))
	}
	root := openDirs(t, names...)
	assert.NoError(t, os.Mkdir(root+"/etc", 0o755), syscall.Mkfifo(root+"/etc/passwd", 0o644), os.WriteFile(root+"/etc/group", make([]byte, maxTableBytes+1), 0o644))
	found := Run(root, link.Survey{})
	assert.Equal(t, fmt.Sprint(len(found.Dirs), found.More, found.Passwd+found.Group == ""), "64 3 true")
	assert.Equal(t, found.Dirs[0].Bytes, math.MaxInt64)
}

func TestWhoCountsAsAUser(t *testing.T) {
	u := findUsers("root:x:0:0::/:\n_apt:x:42:65534::/:\nnode:x:1000:1000::/:\r\n", "npm:x:998:root,node\r\nstaff:x:50:\nwheel:x:10:root\n", "1001")
	for dir, want := range map[[3]uint32]bool{
		{0o755, 0, 0}: false, {0o757, 0, 0}: true, {0o775, 0, 0}: true,
		{0o700, 1000, 0}: true, {0o555, 1000, 0}: false, {0o755, 1001, 0}: true, {0o700, 42, 0}: false, {0o755, 4321, 0}: false,
		{0o775, 0, 1000}: true, {0o775, 0, 998}: true, {0o755, 0, 998}: false, {0o775, 0, 50}: false, {0o775, 0, 10}: false,
	} {
		assert.Equal(t, u.canWrite(os.FileMode(dir[0]), dir[1], dir[2]), want, fmt.Sprintf("mode %o, owner %d:%d", dir[0], dir[1], dir[2]))
	}
}
