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

// chownTree is for a directory that no sandbox has seen. It passes over the files that are done.
func chownTree(top string, owner Owner, done map[string]bool) error {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	var walk func(dir string) error
	walk = func(dir string) error {
		entries, err := os.ReadDir(top + "/" + dir)
		for _, e := range entries {
			name := join(dir, e.Name())
			if err == nil && !done[name] {
				err = os.Lchown(top+"/"+name, owner.UID, owner.GID)
			}
			if err == nil && e.IsDir() && !group.TryGo(func() error { return walk(name) }) {
				err = walk(name)
			}
		}
		return err
	}
	group.Go(func() error { return walk("") })
	if err := group.Wait(); err != nil {
		return err
	}
	return os.Lchown(top, owner.UID, owner.GID)
}
