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
	for _, reserved := range []string{"/paddock", "/proc", "/sys", "/dev", workspacePath + "/.git"} {
		if within(target, reserved) {
			return fmt.Errorf("the sandbox needs %s, so choose another path", reserved)
		}
	}
	for _, own := range append([]string{workspacePath, homePath, tmpPath}, etcPaths()...) {
		if within(own, target) {
			return fmt.Errorf("that would hide the sandbox's own %s, so choose another path", own)
		}
	}
	if slices.ContainsFunc(p.mounts, func(m container.Mount) bool { return m.Target == target }) {
		return errors.New("another mount is there already")
	}
	return nil
}

// within says whether name is dir or below it.
func within(name, dir string) bool {
	return strings.HasPrefix(name+"/", strings.TrimSuffix(dir, "/")+"/")
}

// makeMountPoints makes those that lie in the run's writable directories. The
// engine would make them as root, and the user could then not remove them.
func (r *run) makeMountPoints(own []container.Mount) error {
	for _, mount := range r.mounts {
		for _, parent := range own {
			below, inside := strings.CutPrefix(mount.Target, parent.Target+"/")
			if !inside || parent.ReadOnly {
				continue
			}
			if err := r.makeMountPoint(parent.Source, below, mount.Source); err != nil {
				return fmt.Errorf("making the mount point %s: %w", mount.Target, err)
			}
		}
	}
	return nil
}

func (r *run) makeMountPoint(dir, name, source string) error {
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	r.onTeardown(root.Close)
	var partial string
	for component := range strings.SplitSeq(name, "/") {
		partial = path.Join(partial, component)
		if existing, err := root.Lstat(partial); err == nil {
			if existing.Mode()&fs.ModeSymlink != 0 {
				return fmt.Errorf("%s is a symbolic link: mount at the path that it leads to", partial)
			}
			continue
		}
		if partial == name && !info.IsDir() {
			err = root.WriteFile(partial, nil, 0o644)
		} else {
			err = root.Mkdir(partial, 0o755)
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
