package pod

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	securejoin "github.com/cyphar/filepath-securejoin"
	"golang.org/x/sys/unix"

	"github.com/paddock-run/paddock/internal/fsutil"
)

var unescapeMount = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

// checkMounts looks for what a node makes of an image's VOLUMEs: directories on its own disk, outside every
// limit. A pod cannot turn them off, so one that the command could fill, or that hides its files, is refused.
func checkMounts(asked []string) error {
	if len(asked) == 0 {
		return nil
	}
	table, err := os.ReadFile("/proc/self/mounts")
	if err != nil {
		return err
	}
	var ours []string
	for _, target := range asked {
		resolved, err := securejoin.SecureJoin("/", target) // which may lie under another mount
		if err != nil {
			return fmt.Errorf("the node did not mount %s: %w", target, err)
		}
		ours = append(ours, resolved)
	}
	seen := map[string]bool{}
	for line := range strings.Lines(string(table)) {
		fields := strings.Fields(line)
		if len(fields) < 3 {
			continue
		}
		dir, kind := unescapeMount.Replace(fields[1]), fields[2]
		// The node leaves out a VOLUME where the pod has a mount, but not one that leads there by a link.
		info, err := os.Stat(dir)
		twice := seen[dir] && kind != "tmpfs" && err == nil && info.IsDir()
		if seen[dir] = true; dir == "/" || slices.Contains(ours, dir) && !twice || fsutil.Within(dir, "/proc", "/sys") {
			continue
		}
		if fsutil.Within(dir, ours...) && dir != SealedFile {
			return fmt.Errorf("the image's VOLUME %q would hide the run's files there: build the image without it", dir)
		}
		// What is in memory counts towards the memory limit.
		if !slices.Contains([]string{"tmpfs", "devtmpfs", "devpts", "mqueue", "dev"}, kind) && writable(dir, ours) {
			return fmt.Errorf("the image's VOLUME %q would be writable, and outside the storage limit: build the image without it", dir)
		}
	}
	return nil
}

// writable reports whether this user can write anything in a tree, or could after a chmod.
func writable(root string, except []string) (found bool) {
	_ = filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil && entry != nil && unix.Access(name, unix.X_OK) == nil:
			found = true // it can be entered and not listed, so there is no telling
		case err != nil:
		case slices.Contains(except, name) && entry.IsDir():
			return fs.SkipDir
		case !slices.Contains(except, name) && (entry.IsDir() || entry.Type().IsRegular()):
			denied := unix.Access(name, unix.W_OK)
			info, err := entry.Info()
			found = denied == nil || denied == unix.EACCES && err == nil && int(info.Sys().(*syscall.Stat_t).Uid) == os.Getuid()
		}
		if found {
			return fs.SkipAll
		}
		return nil
	})
	return found
}
