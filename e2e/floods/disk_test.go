package floods

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

const (
	fill = "head -c 12000000 /dev/zero"
	// stay outlasts --timeout, so only a watcher that sees the files in time gives reason disk.
	stay = "; sleep 600"
)

func openDir(t *testing.T) string {
	dir := testrig.TempDir(t)
	if err := os.Chmod(dir, 0o777); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestDiskLimit(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"a share in each place": "for d in . .git ~ /tmp /data; do head -c 1900000 /dev/zero >$d/part; done" + stay,
		"closed directory":      "mkdir /tmp/d; exec 3>/tmp/d/f; chmod 0 /tmp/d; " + fill + " >&3" + stay,
		"deep directory":        "cd /tmp; for i in $(seq 200); do mkdir d; cd d; done; " + fill + " >f" + stay,
		"deleted but open":      "exec 3>/tmp/f; rm /tmp/f; " + fill + " >&3" + stay,
		"exits at once":         "finish ok; exec fallocate -l 110000000 huge",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := world.New(t)
			run := w.Run("--disk", "8m", "--timeout", "1m", "--grace", "1h", "--mount", openDir(t)+":/data:rw",
				w.Shell(""), "trap '' TERM; echo kept >work.txt; "+script).Want(event.Failure, event.ReasonDisk)
			if diff := run.Diff(); !strings.Contains(diff, "+kept") || len(diff) > 1<<20 {
				t.Errorf("the diff has %d bytes: %.500s", len(diff), diff)
			}
			if got := run.Result.Limits.Disk; got == nil || *got != (event.Limit{Value: 8 << 20, Declared: true, Enforced: true}) {
				t.Errorf("limits.disk is %+v", got)
			}
		})
	}
}

func TestDiskLimitCoversSetup(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	w.Run("--disk", "8m", "--timeout", "1m", "--setup", fill+" >/tmp/f"+stay, w.Shell(""), "finish ok").Want(event.Failure, event.ReasonDisk)
}

func TestDiskLimitCountsOnlyGrowth(t *testing.T) {
	t.Parallel()
	w, dir := world.New(t), openDir(t)
	w.Write(dir, "old", strings.Repeat("x", 12<<20))
	// Root copies no file into a writable mount that the harness could not change.
	if err := os.Chmod(filepath.Join(dir, "old"), 0o666); err != nil {
		t.Fatal(err)
	}
	w.Run("--disk", "8m", "--mount", dir+":/data:rw", w.Shell(""), "head -c 4000000 /dev/zero >/tmp/f; ln /tmp/f /tmp/g; ln /tmp/f /tmp/h; finish ok").
		Want(event.Success, "")
}

// With -v, this gives the overshoot in docs/limits.md.
func TestDiskOvershoot(t *testing.T) {
	const limit, wanted = 64 << 20, 2000 << 20
	w, dir := world.New(t), openDir(t)
	w.Run("--disk", "64m", "--mount", dir+":/data:rw", w.Shell(""), "dd if=/dev/zero of=/data/f bs=1M count=2000").Want(event.Failure, event.ReasonDisk)
	info, err := os.Stat(filepath.Join(dir, "f"))
	if err != nil || info.Size() >= wanted {
		t.Fatalf("the writer was not stopped: %v", err)
	}
	t.Logf("overshoot: %d MiB", (info.Size()-limit)>>20)
}
