package worktree

import (
	"io/fs"
	"os"
	"path"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/paddock-run/paddock/internal/safefs"
)

// eachInfo looks at the files below root, on every core and following no link. It passes over those that are not there.
func eachInfo(root *os.Root, files []entry, visit func(*entry, fs.FileInfo)) {
	var group errgroup.Group
	for part := range slices.Chunk(files, len(files)/runtime.GOMAXPROCS(0)+1) {
		group.Go(func() error {
			for len(part) > 0 {
				dir, _ := path.Split(part[0].Path)
				n := 1
				for n < len(part) && isDirectlyIn(dir, part[n].Path) {
					n++
				}
				visitSiblings(root, dir, part[:n], visit)
				part = part[n:]
			}
			return nil
		})
	}
	_ = group.Wait()
}

func isDirectlyIn(dir, name string) bool {
	parent, _ := path.Split(name)
	return parent == dir
}

// visitSiblings takes a prefix that is empty or ends in a slash.
func visitSiblings(dir *os.Root, prefix string, files []entry, visit func(*entry, fs.FileInfo)) {
	if prefix != "" {
		var err error
		if dir, err = safefs.OpenDir(dir, prefix[:len(prefix)-1]); err != nil {
			return
		}
		defer dir.Close()
	}
	for i := range files {
		if info, err := dir.Lstat(files[i].Path[len(prefix):]); err == nil {
			visit(&files[i], info)
		}
	}
}

// chownTree is for a directory that no sandbox has seen.
func chownTree(top string, owner Owner) error {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	var walk func(dir string) error
	walk = func(dir string) error {
		root, err := os.OpenRoot(dir)
		if err != nil {
			return err
		}
		defer root.Close()
		entries, err := os.ReadDir(dir)
		for _, e := range entries {
			if err == nil {
				err = root.Lchown(e.Name(), owner.UID, owner.GID)
			}
			if child := dir + "/" + e.Name(); err == nil && e.IsDir() && !group.TryGo(func() error { return walk(child) }) {
				err = walk(child)
			}
		}
		return err
	}
	group.Go(func() error { return walk(top) })
	if err := group.Wait(); err != nil {
		return err
	}
	return os.Lchown(top, owner.UID, owner.GID)
}
