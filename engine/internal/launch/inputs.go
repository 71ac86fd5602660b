package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/paddock-run/paddock/internal/fsutil/hostpath"
	"github.com/paddock-run/paddock/internal/fsutil/safefs"
	"github.com/paddock-run/paddock/internal/text/prompt"
)

// The limits of all inputs together.
const (
	maxInputBytes = 1 << 30
	maxInputFiles = 100_000
)

var errInputsTooLarge = fmt.Errorf("the inputs would pass %d GiB or %d files: use --mount for that much", maxInputBytes>>30, maxInputFiles)

// gatherInputs makes copies, since those can be opened to the harness's uid and relabelled, and hold no socket.
func (p Prompt) gatherInputs(ctx context.Context) (listed []prompt.Input, err error) {
	inputs := p.Plan.Task.Options.Inputs
	if len(inputs) > 0 && p.CopyTo != "" {
		if err := errors.Join(os.MkdirAll(filepath.Dir(p.CopyTo), 0o700), makeOpenDir(p.CopyTo)); err != nil {
			return nil, err
		}
	}
	var places prompt.Places
	limits := safefs.Walker{Entries: maxInputFiles, Bytes: maxInputBytes, Exceeded: errInputsTooLarge}
	for _, input := range inputs {
		place := places.Next(input.Key, cmp.Or(input.Name, filepath.Base(input.Path)))
		attempt := limits // so that an input which fails uses up none
		state, err := p.gather(ctx, &attempt, input.Path, place)
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if err == nil {
			limits = attempt
		} else {
			p.Warn("the input %s is missing, and the prompt says so: %s: %v", place, input.Path, err)
			state = "missing: " + whyMissing(err)
		}
		listed = append(listed, prompt.Input{Path: path.Join(p.View.Inputs, place), State: state, Description: input.Description})
	}
	return listed, nil
}

// gather copies one input to its place, and says what it is.
func (p Prompt) gather(ctx context.Context, walker *safefs.Walker, source, place string) (state string, err error) {
	root, name, err := locate(source, p.untrustedDirs())
	if err != nil {
		return "", err
	}
	defer root.Close()
	info, err := root.Lstat(name)
	switch {
	case err != nil:
		return "", err
	case info.IsDir():
		state = "a directory"
	case info.Mode().IsRegular():
		state = fmt.Sprintf("a file of %d bytes", info.Size())
	default:
		return "", errNotRegular
	}
	if p.CopyTo == "" {
		return state, nil
	}
	target, skipped := filepath.Join(p.CopyTo, place), 0
	if err := makeOpenDir(filepath.Dir(target)); err != nil {
		return "", err
	}
	err = walker.Walk(ctx, root, name, func(entry safefs.Entry) error {
		below, _ := filepath.Rel(name, entry.Path)
		switch to := filepath.Join(target, below); entry.Mode().Type() {
		case 0:
			return entry.Read(func(content io.Reader) error { return writeReadOnly(to, content, entry.Mode()) })
		case fs.ModeDir:
			return makeOpenDir(to)
		case fs.ModeSymlink: // it stays a link, and means in the sandbox whatever is there
			return os.Symlink(entry.Link, to)
		}
		skipped++
		return nil
	})
	if err != nil {
		return "", errors.Join(err, safefs.RemoveAll(target))
	}
	if skipped > 0 {
		p.Warn("the input %s lacks %d sockets, FIFOs or devices, which are not copied", place, skipped)
	}
	return state, nil
}

func writeReadOnly(name string, content io.Reader, original fs.FileMode) error {
	mode := fs.FileMode(0o444)
	if original&0o100 != 0 {
		mode = 0o555
	}
	return safefs.InRoot(filepath.Dir(name), func(dir *os.Root) error { return safefs.Create(dir, filepath.Base(name), mode, content) })
}

// whyMissing is for the harness, so it has no host path.
func whyMissing(err error) string {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "it does not exist"
	case errors.Is(err, errInputsTooLarge):
		return "it is too large"
	}
	return "it could not be read"
}

// makeOpenDir sets the mode apart, since the umask could keep the harness's uid out.
func makeOpenDir(name string) error {
	if err := os.Mkdir(name, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return os.Chmod(name, 0o755)
}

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
