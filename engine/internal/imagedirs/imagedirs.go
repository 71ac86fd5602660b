// Package imagedirs gives each sandbox its own copy of the directories that its image makes writable, since the
// root is read-only. What an image has in them is learnt once, by [Survey], and kept in a cache. Start with [Seed].
package imagedirs

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/engine/internal/layout"
	"github.com/paddock-run/paddock/internal/fsutil"
	"github.com/paddock-run/paddock/internal/fsutil/safefs"
	"github.com/paddock-run/paddock/internal/fsutil/treecopy"
	"github.com/paddock-run/paddock/internal/state/runstore"
)

// Image is what a survey found. The zero value is an image with nothing writable.
type Image struct {
	ID            string
	Dirs          []Dir
	Linked        []string // the reserved paths that lead elsewhere
	Passwd, Group string
	Warnings      []string // of what stays read-only
}

// Dir is a writable directory. In the cache, its content is in a directory named by its index.
type Dir struct {
	Path   string // with no link in it
	Target string // where it is mounted
	Mode   fs.FileMode
}

// imageFile holds the Image in the cache.
const imageFile = "image.json"

// Key names an image in the cache. One id can stand for an image of each architecture.
func Key(image, arch string) string {
	const format = 1
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendln(nil, format, image, arch)))
}

// Reserved are the paths that paddock or the engine mounts.
func Reserved() []string {
	return slices.Concat([]string{
		"/proc", "/sys", "/dev", "/run/secrets", "/run/.containerenv", path.Dir(layout.Init),
		layout.Workspace, layout.Home, layout.Tmp, layout.VarTmp, layout.Inputs,
	}, slices.Sorted(maps.Keys(layout.EtcFiles(0, 0))))
}

// Read returns the image whose survey is in the directory cached.
func Read(cached string) (image Image, err error) {
	return image, runstore.ReadJSON(filepath.Join(cached, imageFile), &image)
}

// Seed copies the image's directories from cached to below top, and returns their mounts. It leaves out one that lies in
// a path of hidden, and uses one that top has already as it is. owner may be nil.
func (m Image) Seed(ctx context.Context, cached, top string, hidden []string, owner *treecopy.Owner) (mounts []container.Mount, err error) {
	var fresh []int
	for i, dir := range m.Dirs {
		if fsutil.Within(dir.Path, hidden...) || fsutil.Within(dir.Target, hidden...) {
			continue
		}
		source := filepath.Join(top, dir.Path)
		if _, err := os.Lstat(source); err != nil {
			fresh = append(fresh, i)
		}
		mounts = append(mounts, container.Mount{Source: source, Target: dir.Target, Relabel: true})
	}
	if len(mounts) == 0 {
		return nil, nil
	}
	if err := os.MkdirAll(top, 0o700); err != nil {
		return nil, err
	}
	// Parents come first, so that they keep their own modes.
	slices.SortFunc(fresh, func(a, b int) int { return len(m.Dirs[a].Path) - len(m.Dirs[b].Path) })
	for _, i := range fresh {
		if err := m.Dirs[i].seed(ctx, filepath.Join(cached, strconv.Itoa(i)), top, owner); err != nil {
			return nil, fmt.Errorf("the image's %s could not be copied: %w", m.Dirs[i].Path, err)
		}
	}
	// The engine follows links on this machine, and an earlier sandbox could have left one.
	for _, mount := range mounts {
		if err := makeDirs(top, mount.Source[len(top):], owner); err != nil {
			return nil, fmt.Errorf("the image's %s cannot be mounted: %w", mount.Target, err)
		}
	}
	return mounts, nil
}

func (d Dir) seed(ctx context.Context, from, top string, owner *treecopy.Owner) error {
	if err := makeDirs(top, d.Path, owner); err != nil {
		return err
	}
	to := filepath.Join(top, d.Path)
	return errors.Join(os.Chmod(to, d.Mode&(fs.ModePerm|fs.ModeSticky)|0o700), treecopy.Copy(ctx, from, to, treecopy.Options{Owner: owner}))
}

// makeDirs is MkdirAll for an absolute name below top, and refuses a link on the way.
func makeDirs(top, name string, owner *treecopy.Owner) error {
	if name == "/" {
		return nil
	}
	if err := makeDirs(top, path.Dir(name), owner); err != nil {
		return err
	}
	dir := filepath.Join(top, name)
	if info, err := os.Lstat(dir); err == nil && info.IsDir() {
		return nil
	} else if err == nil {
		return fmt.Errorf("%s is %w", name, safefs.ErrWrongType)
	}
	if err := os.Mkdir(dir, 0o755); err != nil || owner == nil {
		return err
	}
	return os.Lchown(dir, owner.UID, owner.GID)
}
