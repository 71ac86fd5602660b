package stage_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/container/internal/stage"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, name, content string, mode os.FileMode) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(name), 0o755), os.Chmod(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(content), 0o600), os.Chmod(name, mode))
	return name
}

func listing(t *testing.T, mounts ...container.Mount) string {
	t.Helper()
	var packed bytes.Buffer
	must(t, stage.Write(&packed, container.Spec{UID: 7, GID: 8, Mounts: mounts}))
	var lines strings.Builder
	for archive := tar.NewReader(&packed); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return lines.String()
		}
		content, readErr := io.ReadAll(archive)
		must(t, err, readErr)
		fmt.Fprintln(&lines, strings.TrimSpace(fmt.Sprintf("%s %s %d:%d %s%s", header.FileInfo().Mode(), header.Name, header.Uid, header.Gid, header.Linkname, content)))
	}
}

func TestWhatIsSent(t *testing.T) {
	tree, work, mask := t.TempDir(), t.TempDir(), t.TempDir()
	outside := write(t, t.TempDir()+"/outside", "file", 0o600)
	write(t, tree+"/setuid", "program", 0o755|os.ModeSetuid|os.ModeSetgid)
	write(t, tree+"/.git/config", "covered", 0o644)
	write(t, tree+"/sub/.git", "covered", 0o644)
	write(t, work+"/unsent", "comes over the link", 0o644)
	must(t, os.Symlink(outside, tree+"/link"), syscall.Mkfifo(tree+"/fifo", 0o644), os.Chmod(work, 0o777|os.ModeSticky), os.Chmod(mask, 0o550))
	got := listing(t,
		container.Mount{Source: mask, Target: "/work/a/tree/.git", ReadOnly: true},
		container.Mount{Source: tree, Target: "/work/a/tree/", ReadOnly: true},
		container.Mount{Source: work, Target: "/work"},
		container.Mount{Source: outside, Target: "/work/a/tree/sub/.git", ReadOnly: true},
	)
	want := `drwx------ mounts 0:0
drwxr-x--- mounts/0 7:8
drwxr-xr-x mounts/1 7:8
Lrwxrwxrwx mounts/1/link 7:8 ` + outside + `
-rwxr-xr-x mounts/1/setuid 7:8 program
drwxr-xr-x mounts/1/sub 7:8
drwxr-xr-x mounts/1/.git 7:8
-rw-r--r-- mounts/1/sub/.git 7:8
dtrwxrwxrwx mounts/2 7:8
drwxr-xr-x mounts/2/a 7:8
drwxr-xr-x mounts/2/a/tree 7:8
-rw------- mounts/3 7:8 file
`
	if got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}

func TestFileSystemsBelowASourceAreLeftOut(t *testing.T) {
	tree := t.TempDir()
	must(t, os.Mkdir(tree+"/below", 0o755))
	if exec.Command("mount", "--bind", filepath.Dir(write(t, t.TempDir()+"/unsent", "", 0o644)), tree+"/below").Run() != nil {
		t.Skip("this user cannot mount")
	}
	defer func() { must(t, exec.Command("umount", tree+"/below").Run()) }()
	if got := listing(t, container.Mount{Source: tree, Target: "/tree", ReadOnly: true}); strings.Contains(got, "unsent") || !strings.Contains(got, "below") {
		t.Errorf("got:\n%s", got)
	}
}

func TestRefusals(t *testing.T) {
	dir, big, locked := t.TempDir(), t.TempDir(), t.TempDir()
	file := write(t, dir+"/file", "", 0o644)
	must(t, syscall.Mkfifo(dir+"/fifo", 0o644), os.Symlink(".", dir+"/link"), os.Truncate(write(t, big+"/sparse", "", 0o644), 4<<30+1))
	cases := map[string][]container.Mount{
		"a FIFO or a device":  {{Source: dir + "/fifo", Target: "/a", ReadOnly: true}},
		"mount its directory": {{Source: file, Target: "/a"}},
		"does not exist":      {{Source: dir + "/absent", Target: "/a"}},
		"more than 4 GiB":     {{Source: big, Target: "/a", ReadOnly: true}},
		"a symbolic link":     {{Source: dir, Target: "/a", ReadOnly: true}, {Source: file, Target: "/a/link/file", ReadOnly: true}},
	}
	if os.Getuid() != 0 {
		cases[fmt.Sprintf("%q to the engine: permission denied", write(t, locked+"/secret", "x", 0))] = []container.Mount{{Source: locked, Target: "/a", ReadOnly: true}}
	}
	for want, mounts := range cases {
		if err := stage.Write(io.Discard, container.Spec{Mounts: mounts}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

// swapper acts when the first bytes come, which is after the listing.
type swapper struct {
	bytes.Buffer
	act func()
}

func (s *swapper) Write(p []byte) (int, error) {
	if s.Len() == 0 {
		s.act()
	}
	return s.Buffer.Write(p)
}

func TestAFileThatChangesAfterTheListing(t *testing.T) {
	secret := write(t, t.TempDir()+"/secret", "not for the engine", 0o644)
	for want, change := range map[string]func(name string) error{
		"changed while": func(name string) error { return os.Truncate(name, 1) },
		"cannot copy":   func(name string) error { return errors.Join(os.Remove(name), os.Symlink(secret, name)) },
	} {
		tree := t.TempDir()
		write(t, tree+"/a", strings.Repeat("x", 1<<20), 0o644)
		last := write(t, tree+"/z", "some text", 0o644)
		to := &swapper{act: func() { must(t, change(last)) }}
		err := stage.Write(struct{ io.Writer }{to}, container.Spec{Mounts: []container.Mount{{Source: tree, Target: "/a", ReadOnly: true}}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
