package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/engine/request"
)

// Where things are inside a container.
const (
	workspacePath = "/workspace"
	homePath      = "/home/agent"
	tmpPath       = "/tmp"
	inputsPath    = "/inputs"
	initPath      = "/paddock/init"
)

// planMounts checks the adapter's and the request's mounts.
func (p *plan) planMounts() error {
	var wanted []request.Mount
	for _, mount := range p.adapter.Mounts() {
		wanted = append(wanted, request.Mount{Source: mount.Source, Target: mount.Target, Writable: mount.Mode == "rw"})
	}
	for _, mount := range append(wanted, p.Mounts...) {
		target := path.Clean(mount.Target)
		if err := p.checkTarget(target); err != nil {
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
		p.mounts = append(p.mounts, container.Mount{Source: source, Target: target, ReadOnly: !mount.Writable})
	}
	return nil
}

func (p *plan) checkTarget(target string) error {
	if !path.IsAbs(target) {
		return errors.New("give an absolute path inside the sandbox")
	}
	for _, reserved := range []string{"/paddock", "/.paddock-pod", "/proc", "/sys", "/dev", workspacePath + "/.git"} {
		if within(strings.ToLower(target), reserved) { // the host's /workspace may ignore case
			return fmt.Errorf("the sandbox needs %s, so choose another path", reserved)
		}
	}
	for _, own := range append([]string{workspacePath, homePath, tmpPath}, etcPaths()...) {
		if within(own, target) {
			return fmt.Errorf("that would hide the sandbox's own %s, so choose another path", own)
		}
	}
	if len(p.Inputs) > 0 && within(target, inputsPath) {
		return fmt.Errorf("the inputs are at %s, so choose another path", inputsPath)
	}
	if slices.ContainsFunc(p.mounts, func(m container.Mount) bool { return m.Target == target }) {
		return errors.New("another mount is there already")
	}
	return nil
}

// holds compares the spellings of host paths, either of which may be unset. A guard needs hostpath.Holds.
func holds(dir, name string) bool { return dir != "" && name != "" && within(name, dir) }

// within says whether name is dir or below it.
func within(name, dir string) bool {
	return strings.HasPrefix(name+"/", strings.TrimSuffix(dir, "/")+"/")
}

// warnOfUnwritable is for mounts that are shared. A copy is the harness's own.
func (r *run) warnOfUnwritable() {
	for _, mount := range r.mounts {
		if info, err := os.Stat(mount.Source); err == nil && !mount.ReadOnly && r.user.foreign && !r.user.can(info, 0o200) {
			r.warn("the harness is uid %d and may be unable to write %s: chown %[1]d %[3]s", r.user.uid, mount.Target, mount.Source)
		}
	}
}

// makeMountPoints makes those that lie in another mount. The engine would make
// them as root, and the user could then not remove them.
func (r *run) makeMountPoints(own []container.Mount) error {
	for _, mount := range r.mounts {
		info, err := os.Stat(mount.Source)
		if err != nil {
			return err
		}
		var parent container.Mount
		for _, other := range slices.Concat(own, r.mounts) {
			if strings.HasPrefix(mount.Target, other.Target+"/") && len(other.Target) > len(parent.Target) {
				parent = other
			}
		}
		if parent.Target == "" {
			continue
		}
		if err := r.makeMountPoint(parent, mount.Target[len(parent.Target)+1:], info.IsDir()); err != nil {
			return fmt.Errorf("nothing can be mounted at %s: %w", mount.Target, err)
		}
	}
	return nil
}

func (r *run) makeMountPoint(parent container.Mount, name string, isDir bool) error {
	root, err := os.OpenRoot(parent.Source)
	if err != nil {
		return err
	}
	r.onTeardown(root.Close)
	var partial string
	for component := range strings.SplitSeq(name, "/") {
		partial = path.Join(partial, component)
		wantDir := isDir || partial != name
		existing, err := root.Lstat(partial)
		switch {
		case err == nil && existing.Mode()&fs.ModeSymlink != 0:
			return fmt.Errorf("%s is a symbolic link: mount at the path that it leads to", partial)
		case err == nil && existing.IsDir() != wantDir:
			return fmt.Errorf("%s is there already, and a file and a directory cannot cover each other: choose another path", partial)
		case err == nil:
			continue
		case parent.ReadOnly:
			return fmt.Errorf("%s is read-only and has no %s: create that first", parent.Target, partial)
		case wantDir:
			err = root.Mkdir(partial, 0o755)
		default:
			err = root.WriteFile(partial, nil, 0o644)
		}
		if err == nil && r.user.foreign {
			err = root.Lchown(partial, r.user.uid, r.user.gid)
		}
		if err != nil {
			return err
		}
		made := partial
		r.onTeardown(func() error {
			if info, err := root.Lstat(made); err == nil && (info.IsDir() || info.Size() == 0) {
				_ = root.Remove(made) // fails, rightly, if the harness put work in it
			}
			return nil
		})
	}
	return nil
}
