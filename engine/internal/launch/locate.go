package launch

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/paddock-run/paddock/internal/fsutil/hostpath"
)

// maxLinks is as many as Linux follows in one path.
const maxLinks = 40

var errUntrustedLink = errors.New("a symbolic link in the repository or another untrusted directory is not followed: name the file that it leads to")

// locate follows the operator's links in a path, and none in an untrusted directory: even one that stays inside
// could lead to .git/config or an ignored .env. The caller closes the root, which confines a link that is made later.
func locate(path string, untrusted []string) (root *os.Root, name string, err error) {
	at, rest := "/", strings.Split(filepath.Clean(path), "/")
	outermost := func(dir string) (top string) {
		for ; dir != "/"; dir = filepath.Dir(dir) {
			if slices.ContainsFunc(untrusted, func(each string) bool { return hostpath.Same(each, dir) }) {
				top = dir
			}
		}
		return top
	}
	for links := 0; len(rest) > 0; {
		next := filepath.Join(at, rest[0])
		rest = rest[1:]
		switch info, err := os.Lstat(next); {
		case err != nil:
			return nil, "", err
		case info.Mode()&fs.ModeSymlink == 0:
			at = next
			continue
		case outermost(at) != "":
			return nil, "", errUntrustedLink
		case links == maxLinks:
			return nil, "", syscall.ELOOP
		}
		target, err := os.Readlink(next)
		if err != nil {
			return nil, "", err
		}
		if filepath.IsAbs(target) {
			at = "/"
		}
		rest, links = slices.Concat(strings.Split(target, "/"), rest), links+1
	}
	top := outermost(at)
	if top == "" {
		top = filepath.Dir(at)
	}
	if name, err = filepath.Rel(top, at); err == nil {
		root, err = os.OpenRoot(top)
	}
	return root, name, err
}
