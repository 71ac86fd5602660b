package worktree

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"

	"github.com/paddock-run/paddock/internal/fsutil/safefs"
)

// Limits on what is read of a git directory that the harness could write.
const (
	maxCopiedBytes = 1 << 30
	maxCopiedFiles = 500_000
)

// walkAll walks a whole workspace, which only the disk bounds.
func walkAll(ctx context.Context, top string, walker safefs.Walker, visit func(safefs.Entry) error) error {
	walker.Entries, walker.Bytes, walker.Mend = math.MaxInt64, math.MaxInt64, true
	return safefs.InRoot(top, func(root *os.Root) error { return walker.Walk(ctx, root, ".", visit) })
}

// eachInfo looks at the files below top, following no link. It passes over those that are not there.
func eachInfo(top string, files []entry, visit func(*entry, fs.FileInfo)) error {
	wanted, dirs := map[string]*entry{}, map[string]bool{}
	for i, e := range files {
		wanted[e.Path] = &files[i]
		addParents(dirs, e.Path)
	}
	walker := safefs.Walker{Skip: func(name string) bool { return wanted[name] == nil && !dirs[name] }, Unreadable: func(string) {}}
	return walkAll(context.Background(), top, walker, func(found safefs.Entry) error {
		if e := wanted[found.Path]; e != nil {
			visit(e, found)
		}
		return nil
	})
}

// eachFile visits the regular files below top. It enters and visits only what
// wanted accepts, and fails past the limits.
func eachFile(ctx context.Context, top *os.Root, wanted func(string) bool, visit func(name string, content io.Reader) error) error {
	walker := safefs.Walker{
		Entries: maxCopiedFiles, Bytes: maxCopiedBytes, Mend: true,
		Exceeded: fmt.Errorf("they take more than %d GiB or %d files", maxCopiedBytes>>30, maxCopiedFiles),
		Skip:     func(name string) bool { return !wanted(name) },
	}
	return walker.Walk(ctx, top, ".", func(found safefs.Entry) error {
		if len(found.Path) > maxPath {
			return walker.Exceeded
		}
		if !found.Mode().IsRegular() {
			return nil
		}
		return found.Read(func(content io.Reader) error { return visit(found.Path, content) })
	})
}

// copyTree copies what eachFile visits into dest, and returns the paths.
func copyTree(ctx context.Context, from *os.Root, dest string, wanted func(string) bool) (copied []string, err error) {
	to, err := os.OpenRoot(dest)
	if err != nil {
		return nil, err
	}
	defer to.Close()
	err = eachFile(ctx, from, wanted, func(name string, content io.Reader) error {
		if err := to.MkdirAll(path.Dir(name), 0o700); err != nil {
			return err
		}
		copied = append(copied, name)
		return safefs.Create(to, name, 0o600, content)
	})
	return copied, err
}
