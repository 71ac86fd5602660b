package world

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock-run/paddock/internal/testrig"
)

// PluginOf finds this user's plugin among the children of a process.
func (w *World) PluginOf(parent int) int {
	w.t.Helper()
	entries, err := os.ReadDir("/proc")
	if err != nil {
		w.t.Fatal(err)
	}
	for _, entry := range entries {
		pid, _ := strconv.Atoi(entry.Name())
		if fields := Stat(pid); len(fields) < 2 || fields[1] != strconv.Itoa(parent) {
			continue
		}
		argv, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		env, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
		if bytes.HasSuffix(argv, []byte("\x00plugin\x00")) && bytes.Contains(env, []byte("PADDOCK_HOME="+w.State+"\x00")) {
			return pid
		}
	}
	w.t.Fatalf("process %d has no plugin", parent)
	return 0
}

// Stat is a process's state, its parent, and so on.
func Stat(pid int) []string {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return strings.Fields(string(data[bytes.LastIndexByte(data, ')')+1:]))
}

// AwaitExit waits until a process is gone, or is a zombie that holds nothing.
func AwaitExit(t testing.TB, pid int) {
	t.Helper()
	testrig.Eventually(t, fmt.Sprintf("process %d exits", pid), func() bool {
		// The first thread is a zombie before the others have let go of the files.
		threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
		fields := Stat(pid)
		return syscall.Kill(pid, 0) != nil || len(fields) > 0 && fields[0] == "Z" && len(threads) < 2
	})
}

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
