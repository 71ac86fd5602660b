package engine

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
	"syscall"

	"github.com/paddock-run/paddock/internal/fsutil/safefs"
	"github.com/paddock-run/paddock/internal/text/prompt"
)

const (
	maxInputs = 1000
	// Of all inputs together.
	maxInputBytes = 1 << 30
	maxInputFiles = 100_000
)

var errInputsTooLarge = fmt.Errorf("the inputs would pass %d GiB or %d files: use --mount for that much", maxInputBytes>>30, maxInputFiles)

func (p *plan) checkInputs() error {
	if len(p.Inputs) > maxInputs {
		return fmt.Errorf("there are more than %d inputs: give a directory that holds them", maxInputs)
	}
	for _, input := range p.Inputs {
		if input.Key == "" || input.Path == "" {
			return errors.New("an input needs a key and a path, as in --input spec=docs/spec.md")
		}
		if !filepath.IsAbs(input.Path) {
			return fmt.Errorf("the input %q is relative: the plugin takes absolute paths", input.Path)
		}
	}
	return nil
}

// copyInputs makes copies, since those can be opened to the harness's uid and relabelled, and hold no socket.
// They go with the scratch directory. A dry run only lists them.
func (r *run) copyInputs(warn func(string, ...any)) (listed []prompt.Input, err error) {
	if len(r.Inputs) == 0 {
		return nil, nil
	}
	dir, shown := r.scratch("inputs"), inputsPath
	if r.onHost() {
		shown = dir
	}
	if !r.dry {
		if err := errors.Join(os.MkdirAll(r.scratch(), 0o700), makeOpenDir(dir)); err != nil {
			return nil, err
		}
	}
	var places prompt.Places
	copier := inputCopier{ctx: r.ctx, dry: r.dry, untrusted: r.untrustedDirs(), bytes: maxInputBytes, files: maxInputFiles}
	for _, input := range r.Inputs {
		place := places.Next(input.Key, cmp.Or(input.Name, filepath.Base(input.Path)))
		target, attempt := filepath.Join(dir, place), copier
		state, err := attempt.copyInput(input.Path, target)
		if r.ctx.Err() != nil {
			return nil, context.Cause(r.ctx)
		}
		if err != nil {
			warn("the input %s is missing, and the prompt says so: %s: %v", place, input.Path, err)
			state = "missing: " + whyMissing(err)
			if err := safefs.RemoveAll(target); err != nil {
				return nil, err
			}
		} else if copier.bytes, copier.files = attempt.bytes, attempt.files; attempt.skipped > 0 {
			warn("the input %s lacks %d sockets, FIFOs or devices, which are not copied", place, attempt.skipped)
		}
		listed = append(listed, prompt.Input{Path: path.Join(shown, place), State: state, Description: input.Description})
	}
	return listed, nil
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

type inputCopier struct {
	ctx          context.Context
	dry          bool
	untrusted    []string
	bytes, files int64 // how many more may be copied
	skipped      int
}

// copyInput says what it copied.
func (c *inputCopier) copyInput(source, target string) (string, error) {
	root, name, err := locate(source, c.untrusted)
	if err != nil {
		return "", err
	}
	defer root.Close()
	info, err := root.Lstat(name)
	if err != nil {
		return "", err
	}
	state, copyIt := fmt.Sprintf("a file of %d bytes", info.Size()), c.copyFile
	if info.IsDir() {
		state, copyIt = "a directory", c.copyDir
	}
	if c.dry {
		return state, nil
	}
	if err := makeOpenDir(filepath.Dir(target)); err != nil {
		return "", err
	}
	return state, copyIt(root, name, target)
}

func (c *inputCopier) copyDir(root *os.Root, name, target string) error {
	dir, err := root.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	entries, err := dir.ReadDir(-1)
	if err := errors.Join(err, dir.Close(), makeOpenDir(target), c.ctx.Err()); err != nil {
		return err
	}
	if c.files -= int64(len(entries)); c.files < 0 {
		return errInputsTooLarge
	}
	for _, entry := range entries {
		from, to := filepath.Join(name, entry.Name()), filepath.Join(target, entry.Name())
		switch entry.Type() {
		case 0:
			err = c.copyFile(root, from, to)
		case fs.ModeDir:
			err = c.copyDir(root, from, to)
		case fs.ModeSymlink: // it stays a link, and means in the sandbox whatever is there
			var link string
			if link, err = root.Readlink(from); err == nil {
				err = os.Symlink(link, to)
			}
		default:
			c.skipped++
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *inputCopier) copyFile(root *os.Root, name, target string) error {
	in, info, err := openRegular(root, name)
	if err != nil {
		return err
	}
	defer in.Close()
	if c.bytes -= info.Size(); c.bytes < 0 {
		return errInputsTooLarge
	}
	out, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	mode := fs.FileMode(0o444)
	if info.Mode()&0o100 != 0 {
		mode = 0o555
	}
	_, err = io.Copy(out, io.LimitReader(in, info.Size()))
	return errors.Join(err, out.Chmod(mode), out.Close(), c.ctx.Err())
}
