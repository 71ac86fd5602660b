package sandbox

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/engine/internal/layout"
	"github.com/paddock-run/paddock/engine/internal/plan"
	"github.com/paddock-run/paddock/internal/fsutil"
	"github.com/paddock-run/paddock/internal/git/worktree"
)

// Mounts are all that a container sees of this machine: the run's own files, and then the plan's mounts.
func Mounts(p *plan.Sandbox, scratch layout.Scratch, workspace *worktree.Workspace) []container.Mount {
	dirs := scratch.OnHost(workspace.Root())
	mounts := []container.Mount{
		{Source: scratch.Init(), Target: layout.Init, ReadOnly: true, Relabel: true},
		{Source: dirs.Home, Target: layout.Home, Relabel: true},
		{Source: dirs.Tmp, Target: layout.Tmp, Relabel: true},
	}
	if len(p.Options.Inputs) > 0 {
		mounts = append(mounts, container.Mount{Source: dirs.Inputs, Target: layout.Inputs, ReadOnly: true, Relabel: true})
	}
	for _, target := range slices.Sorted(maps.Keys(ownFiles(p, user{}))) {
		mounts = append(mounts, container.Mount{Source: scratch.Path(path.Base(target)), Target: target, ReadOnly: true, Relabel: true})
	}
	for _, mount := range workspace.Mounts() {
		mounts = append(mounts, container.Mount{Source: mount.Source, Target: mount.Target, ReadOnly: mount.ReadOnly, Relabel: mount.Private})
	}
	return append(mounts, p.Mounts...)
}

// makeMountPoints makes those of the plan's mounts that lie in another mount. The engine would make
// them as root, and the user could then not remove them.
func (s *Sandbox) makeMountPoints(all []container.Mount) error {
	for _, mount := range s.site.plan.Mounts {
		info, err := os.Stat(mount.Source)
		if err != nil {
			return err
		}
		var parent container.Mount
		for _, other := range all {
			if fsutil.Below(mount.Target, other.Target) && len(other.Target) > len(parent.Target) {
				parent = other
			}
		}
		if parent.Target == "" {
			continue
		}
		if err := s.makeMountPoint(parent, mount.Target[len(parent.Target)+1:], info.IsDir()); err != nil {
			return fmt.Errorf("nothing can be mounted at %s: %w", mount.Target, err)
		}
	}
	return nil
}

func (s *Sandbox) makeMountPoint(parent container.Mount, name string, isDir bool) error {
	root, err := os.OpenRoot(parent.Source)
	if err != nil {
		return err
	}
	s.undo.Add(root.Close)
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
		if err == nil && s.site.user.foreign {
			err = root.Lchown(partial, s.site.user.uid, s.site.user.gid)
		}
		if err != nil {
			return err
		}
		made := partial
		s.undo.Add(func() error {
			if info, err := root.Lstat(made); err == nil && (info.IsDir() || info.Size() == 0) {
				_ = root.Remove(made) // fails, rightly, if the harness put work in it
			}
			return nil
		})
	}
	return nil
}
