package worktree

import (
	"io/fs"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/paddock-run/paddock/internal/errs/panics"
	"github.com/paddock-run/paddock/internal/fsutil/safefs"
)

// eachInfo looks at the files below root, on every core and following no link. It passes over those that are not there.
func eachInfo(root *os.Root, files []entry, visit func(*entry, fs.FileInfo)) {
	var group errgroup.Group
	for part := range slices.Chunk(files, len(files)/runtime.GOMAXPROCS(0)+1) {
		group.Go(panics.Guard(func() error {
			dirs := trail{{"", root}}
			defer dirs.enter("")
			for i := range part {
				prefix, base := path.Split(part[i].Path)
				if dir := dirs.enter(prefix); dir != nil {
					if info, err := dir.Lstat(base); err == nil {
						visit(&part[i], info)
					}
				}
			}
			return nil
		}))
	}
	if err := group.Wait(); err != nil {
		panic(err) // again, in the goroutine that can end the run
	}
}

// A trail keeps the directories above the last file open: starting from the top each time is quadratic in a deep tree.
type trail []openRoot

type openRoot struct {
	prefix string   // empty, or ending in a slash
	root   *os.Root // nil if it cannot be opened
}

// enter returns the directory at prefix, or nil. It closes those that are not on the way there.
func (t *trail) enter(prefix string) *os.Root {
	for {
		last := (*t)[len(*t)-1]
		rest, isBelow := strings.CutPrefix(prefix, last.prefix)
		switch {
		case !isBelow:
			if *t = (*t)[:len(*t)-1]; last.root != nil {
				last.root.Close()
			}
		case rest == "" || last.root == nil:
			return last.root
		default:
			name, _, _ := strings.Cut(rest, "/")
			dir, _ := safefs.OpenDir(last.root, name)
			*t = append(*t, openRoot{prefix[:len(last.prefix)+len(name)+1], dir})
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
			if err == nil && e.IsDir() && !group.TryGo(panics.Guard(func() error { return walk(name) })) {
				err = walk(name)
			}
		}
		return err
	}
	group.Go(panics.Guard(func() error { return walk("") }))
	if err := group.Wait(); err != nil {
		return err
	}
	return os.Lchown(top, owner.UID, owner.GID)
}
