// Package caseless gives a test a file system that ignores case, as that of macOS does.
package caseless

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

const (
	dirVariable = "PADDOCK_TEST_CASELESS_DIR"
	cannotMount = 77
)

const script = `truncate -s 64M "$TOP/image" && mkntfs -F -Q -q "$TOP/image" && mkdir "$TOP/mount" &&
	lowntfs-3g -o ignore_case,permissions "$TOP/image" "$TOP/mount" || exit 77
trap 'umount "$TOP/mount"' EXIT
` + dirVariable + `="$TOP/mount" "$@"`

// Run starts the calling top-level test again in a mount namespace of its own, and there calls body with an empty
// directory. Unlike macOS, the directory lists every name in lower case. Without root and ntfs-3g, Run skips the test.
func Run(t *testing.T, body func(dir string)) {
	t.Helper()
	if dir := os.Getenv(dirVariable); dir != "" {
		body(dir)
		return
	}
	if err := exec.CommandContext(t.Context(), "unshare", "--mount", "true").Run(); err != nil {
		t.Skip("a file system that ignores case needs root and unshare")
	}
	cmd := exec.CommandContext(t.Context(), "unshare", "--mount", "sh", "-c", script, "sh", os.Args[0], "-test.v", "-test.run=^"+regexp.QuoteMeta(t.Name())+"$") //nolint:gosec // the test's own binary
	cmd.Env = append(os.Environ(), "TOP="+t.TempDir())
	out, err := cmd.CombinedOutput()
	switch {
	case cmd.ProcessState.ExitCode() == cannotMount:
		t.Skipf("a file system that ignores case needs ntfs-3g and FUSE:\n%s", out)
	case err == nil && strings.Contains(string(out), "--- SKIP: "+t.Name()+" "):
		t.Skipf("%s", out)
	case err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()+" "):
		t.Fatalf("%v\n%s", err, out)
	}
}
