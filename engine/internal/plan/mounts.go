package plan

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/engine/internal/layout"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/fsutil"
)

// planMounts checks the adapter's and the request's mounts.
func (d *draft) planMounts() error {
	var wanted []request.Mount
	for _, mount := range d.task.Adapter.Mounts() {
		wanted = append(wanted, request.Mount{Source: mount.Source, Target: mount.Target, Writable: mount.Mode == "rw"})
	}
	for _, mount := range append(wanted, d.req.Mounts...) {
		target := path.Clean(mount.Target)
		if err := d.checkTarget(target); err != nil {
			return fmt.Errorf("nothing can be mounted at %q: %w", mount.Target, err)
		}
		if !filepath.IsAbs(mount.Source) {
			return fmt.Errorf("the mount source %q is relative: the plugin takes absolute paths", mount.Source)
		}
		source, err := filepath.EvalSymlinks(mount.Source)
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("the mount source %s does not exist: create it, or correct the path", mount.Source)
		} else if err != nil {
			return fmt.Errorf("the mount source cannot be read: %w", err)
		}
		d.sandbox.Mounts = append(d.sandbox.Mounts, container.Mount{Source: source, Target: target, ReadOnly: !mount.Writable})
	}
	return nil
}

func (d *draft) checkTarget(target string) error {
	if !path.IsAbs(target) {
		return errors.New("give an absolute path inside the sandbox")
	}
	for _, reserved := range []string{"/paddock", "/.paddock-pod", "/proc", "/sys", "/dev", layout.Workspace + "/.git"} {
		if fsutil.Within(strings.ToLower(target), reserved) { // the host's /workspace may ignore case
			return fmt.Errorf("the sandbox needs %s, so choose another path", reserved)
		}
	}
	for _, own := range append([]string{layout.Workspace, layout.Home, layout.Tmp}, slices.Sorted(maps.Keys(layout.EtcFiles(0, 0)))...) {
		if fsutil.Within(own, target) {
			return fmt.Errorf("that would hide the sandbox's own %s, so choose another path", own)
		}
	}
	if len(d.req.Inputs) > 0 && fsutil.Within(target, layout.Inputs) {
		return fmt.Errorf("the inputs are at %s, so choose another path", layout.Inputs)
	}
	if slices.ContainsFunc(d.sandbox.Mounts, func(m container.Mount) bool { return m.Target == target }) {
		return errors.New("another mount is there already")
	}
	return nil
}
