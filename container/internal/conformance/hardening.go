package conformance

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/internal/testrig"
)

func (s *suite) hardening(t *testing.T) { s.checkHardening(t, s.spec("serve")) }

func (s *suite) hardeningAsRoot(t *testing.T) {
	spec := s.spec("serve")
	spec.UID, spec.GID = 0, 0
	if s.onCluster() { // where no run needs root, since no file is shared
		if _, err := s.engine.Start(t.Context(), spec); err == nil || !strings.Contains(err.Error(), "root") {
			t.Errorf("got %v, want root refused", err)
		}
		s.wantNone(t, spec)
		return
	}
	s.checkHardening(t, spec)
}

func (s *suite) checkHardening(t *testing.T, spec container.Spec) {
	in := enter(s.start(t, spec))
	defer s.engineView(t, spec) // last, when a log would have something in it

	status := map[string]string{}
	for line := range strings.Lines(in.do(t, "read", "/proc/self/status")) {
		name, value, _ := strings.Cut(line, ":")
		status[name] = strings.Join(strings.Fields(value), " ")
	}
	const none = "0000000000000000"
	for name, want := range map[string]string{
		"Pid": "1", "NoNewPrivs": "1", "Seccomp": "2",
		"CapInh": none, "CapPrm": none, "CapEff": none, "CapBnd": none, "CapAmb": none,
		"Uid": fmt.Sprintf("%d %[1]d %[1]d %[1]d", spec.UID),
		"Gid": fmt.Sprintf("%d %[1]d %[1]d %[1]d", spec.GID),
	} {
		equal(t, name, status[name], want)
	}
	if groups := status["Groups"]; groups != "" && groups != strconv.Itoa(spec.GID) {
		t.Errorf("supplementary groups: %s", groups)
	}
	equal(t, "command", in.do(t, "read", "/proc/1/cmdline"), "/probe\x00serve\x00")
	equal(t, "working directory", in.do(t, "readlink", "/proc/self/cwd"), "/")
	equal(t, "hostname", in.do(t, "read", "/proc/sys/kernel/hostname"), "paddock")
	equal(t, "interfaces", in.do(t, "interfaces", ""), "lo")
	in.do(t, "loopback", "53")
	for _, kind := range []string{"pid", "ipc", "uts", "cgroup", "net", "mnt"} {
		link := "/proc/self/ns/" + kind
		if ours, _ := os.Readlink(link); ours == in.do(t, "readlink", link) {
			t.Errorf("the %s namespace is the host's", kind)
		}
	}

	env := strings.Split(strings.Trim(in.do(t, "read", "/proc/self/environ"), "\x00"), "\x00")
	env = slices.DeleteFunc(env, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains([]string{"PATH", "HOME", "HOSTNAME", "container"}, name)
	})
	equal(t, "environment", strings.Join(env, "\n"), "FROM_IMAGE=a b=c")

	checkNothingWritable(t, in)
	in.do(t, "write", "/dev/shm/file")
	equal(t, "size of /dev/shm", in.do(t, "size", "/dev/shm"), fmt.Sprint(spec.ShmBytes))
}

// checkNothingWritable tries every mount. With no writable one in the spec, only /dev may take a file, and it is small.
func checkNothingWritable(t *testing.T, in inside) {
	if _, failure := in.try(t, "write", "/file"); !strings.Contains(failure, "read-only") {
		t.Errorf("writing to the root: got %q", failure)
	}
	for line := range strings.Lines(in.do(t, "read", "/proc/self/mounts")) {
		dir := strings.Fields(line)[1]
		if _, failure := in.try(t, "write", path.Join(dir, "file")); failure != "" {
			continue
		}
		size, _ := strconv.Atoi(in.do(t, "size", dir))
		if dir != "/dev/mqueue" && (!strings.HasPrefix(dir, "/dev") || size == 0 || size > 64<<20) {
			t.Errorf("%s is writable, and holds %d bytes", dir, size)
		}
	}
}

func (s *suite) mounts(t *testing.T) {
	spec := s.spec("serve")
	root := filepath.Join(testrig.TempDir(t), `a b:c,d="é世"`)
	must(t, os.Mkdir(root, 0o755))
	owner := os.Getuid()
	if owner == 0 {
		owner = spec.UID
	}
	dir := func(name, target string, readOnly bool) string {
		source := filepath.Join(root, name)
		must(t, os.Mkdir(source, 0o700))
		must(t, os.Chown(source, owner, -1))
		spec.Mounts = append(spec.Mounts, container.Mount{Source: source, Target: target, ReadOnly: readOnly})
		return source
	}
	files := []string{"/etc/passwd", "/etc/group", "/etc/hosts", "/etc/resolv.conf", "/workspace/linked/.git"}
	for _, target := range files {
		source := filepath.Join(root, path.Base(target))
		must(t, os.WriteFile(source, []byte("# "+target+"\n"), 0o644))
		must(t, os.Chown(source, owner, -1))
		spec.Mounts = append(spec.Mounts, container.Mount{Source: source, Target: target, ReadOnly: true})
	}
	writable := map[string]string{}
	// The nested mount comes before its parent: order must not matter.
	for i, target := range []string{"/workspace/.git", "/workspace", "/tmp", "/home/agent", "/mnt/a b:c,d é"} {
		writable[target] = dir(fmt.Sprint(i), target, false)
	}
	readOnly := dir("read-only", "/mnt/read-only", true)
	must(t, os.WriteFile(filepath.Join(readOnly, "given"), []byte("given"), 0o644))
	must(t, os.Mkdir(filepath.Join(writable["/workspace"], ".git"), 0o755))
	must(t, os.Mkdir(filepath.Join(writable["/workspace"], "linked"), 0o755))
	must(t, os.WriteFile(filepath.Join(writable["/workspace"], "linked/.git"), []byte("masked"), 0o644))
	must(t, os.WriteFile(filepath.Join(writable["/tmp"], "before"), []byte("the host's"), 0o644))
	labelled := testrig.TempDir(t)
	spec.Mounts = append(spec.Mounts, container.Mount{Source: labelled, Target: "/mnt/labelled", Relabel: true})

	in := enter(s.start(t, spec))
	for target, source := range writable {
		in.do(t, "install", target+"/program")
		info, err := os.Stat(filepath.Join(source, "program"))
		if spec.Copy {
			equal(t, "a file made in "+target+" stays with the engine", os.IsNotExist(err), true)
			continue
		}
		must(t, err)
		equal(t, "owner of a file made in "+target, int(info.Sys().(*syscall.Stat_t).Uid), owner)
	}
	// A writable copy starts empty: init fills it, once the sandbox has passed its checks.
	_, failure := in.try(t, "read", "/tmp/before")
	equal(t, "a writable mount lacks the host's file", failure != "", spec.Copy)
	equal(t, "a read-only mount's file", in.do(t, "read", "/mnt/read-only/given"), "given")
	for _, target := range files {
		equal(t, target, in.do(t, "read", target), "# "+target)
	}
	for _, target := range append(files, "/mnt/read-only/file", "/mnt/read-only/given") {
		if _, failure := in.try(t, "write", target); !strings.Contains(failure, "read-only file system") {
			t.Errorf("writing %s: got %q", target, failure)
		}
	}
	masked, err := os.ReadDir(filepath.Join(writable["/workspace"], ".git"))
	must(t, err)
	equal(t, "files in the masked directory", len(masked), 0)
}

// A VOLUME below a mount either has no effect, or is refused. It never hides the caller's files.
func (s *suite) volumeInsideMount(t *testing.T) {
	spec := s.spec("serve")
	spec.Image = s.buildImage(t, "FROM scratch\nCOPY marker /marker\nVOLUME /workspace/cache\n")
	workspace := testrig.TempDir(t)
	must(t, os.Mkdir(filepath.Join(workspace, "cache"), 0o755))
	must(t, os.WriteFile(filepath.Join(workspace, "cache/file"), []byte("ours"), 0o644))
	spec.Mounts = append(spec.Mounts, container.Mount{Source: workspace, Target: "/workspace"})
	c, err := s.engine.Start(t.Context(), spec)
	if err != nil {
		equal(t, fmt.Sprintf("%q names the volume", err), strings.Contains(err.Error(), `VOLUME "/workspace/cache"`), true)
		return
	}
	defer func() { must(t, c.Remove(t.Context())) }()
	in := enter(c)
	if !spec.Copy {
		equal(t, "the file", in.do(t, "read", "/workspace/cache/file"), "ours")
		return
	}
	// A copy starts empty, so there the volume would show only as a mount.
	equal(t, "the volume is mounted", strings.Contains(in.do(t, "read", "/proc/self/mounts"), " /workspace/cache "), false)
}
