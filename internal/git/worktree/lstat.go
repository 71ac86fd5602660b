package worktree

import (
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/paddock-run/paddock/internal/fsutil/safefs"
)

// eachInfo looks at the files below root, following no link. It passes over those that are not there.
func eachInfo(root *os.Root, files []entry, visit func(*entry, fs.FileInfo)) {
	dirs := dirStack{{"", root}}
	defer dirs.enter("")
	for i := range files {
		prefix, base := path.Split(files[i].Path)
		if dir := dirs.enter(prefix); dir != nil {
			if info, err := dir.Lstat(base); err == nil {
				visit(&files[i], info)
			}
		}
	}
}

// A dirStack keeps the directories above the last file open: starting from the top each time is quadratic in a deep tree.
type dirStack []openRoot

type openRoot struct {
	prefix string   // empty, or ending in a slash
	root   *os.Root // nil if it cannot be opened
}

// enter returns the directory at prefix, or nil. It closes those that are not on the way there.
func (t *dirStack) enter(prefix string) *os.Root {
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
