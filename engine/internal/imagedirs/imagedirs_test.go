package imagedirs

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/internal/link"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

func write(t *testing.T, name, content string) {
	t.Helper()
	assert.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(content), 0o644))
}

func TestADirectoryThatIsThereAlreadyIsNotSeeded(t *testing.T) {
	cached, top := t.TempDir(), t.TempDir()
	write(t, cached+"/0/removed", "image")
	write(t, cached+"/1/file", "volume")
	write(t, cached+"/2/file", "home")
	write(t, top+"/go/installed", "install")
	image := Image{Dirs: []Dir{{Path: "/go", Target: "/go"}, {Path: "/db/a/data", Target: "/db/a/data"}, {Path: "/db", Target: "/db", Mode: 0o750}}}
	mounts, err := image.Seed(t.Context(), cached, top, nil, nil)
	assert.NoError(t, err)
	assert.Equal(t, len(mounts), 3)
	assert.Absent(t, top, "go/removed")
	assert.Equal(t, assert.Read(t, top, "go/installed")+assert.Read(t, top, "db/a/data/file")+assert.Read(t, top, "db/file"), "installvolumehome")
}

func TestNoMountsSourceLeadsThroughALink(t *testing.T) {
	image := Image{Dirs: []Dir{{Path: "/db", Target: "/db"}, {Path: "/db/a/data", Target: "/db/a/data"}}}
	for name, holder := range map[string]string{"of the image's": "cached/0", "of an install's": "top/db"} {
		t.Run(name, func(t *testing.T) {
			dir, outside := t.TempDir(), t.TempDir()
			write(t, outside+"/data/private", "mine")
			defer assert.Freeze(t, outside)()
			write(t, dir+"/cached/1/file", "volume")
			assert.NoError(t, os.MkdirAll(filepath.Join(dir, holder), 0o755), os.Symlink(outside, filepath.Join(dir, holder, "a")))
			if _, err := image.Seed(t.Context(), dir+"/cached", dir+"/top", nil, nil); err == nil || !strings.Contains(err.Error(), "/db/a is a link") {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestInitCannotClaimAPathThatIsPaddocks(t *testing.T) {
	assert.NoError(t, check([]link.ImageDir{{Path: "/run/x", Target: "/var/run/x"}, {Path: "/home", Target: "/home"}}))
	for _, name := range []string{"/", "/etc", "/etc/passwd", "/paddock", "/proc/1", "/sys", "/dev/shm", "/workspace/a", "/home/agent", "/tmp", "go", "/go/../../x", ""} {
		if check([]link.ImageDir{{Path: name, Target: "/go"}}) == nil || check([]link.ImageDir{{Path: "/go", Target: name}}) == nil {
			t.Errorf("%q was taken", name)
		}
	}
}

func TestTheRunsUserComesBeforeTheImages(t *testing.T) {
	image := Image{Passwd: "root:x:0:0::/root:/bin/bash\r\nagent:x:7:7::/:\n+\n\nnode:x:1000:1000::/home/node:/bin/bash"}
	assert.Equal(t, image.EtcFiles(1000, 1000)["/etc/passwd"],
		"agent:x:1000:1000:agent:/home/agent:\nroot:x:0:0::/root:/bin/bash\nnode:x:1000:1000::/home/node:/bin/bash\nnobody:x:65534:65534:nobody:/:/bin/false\n")
}
