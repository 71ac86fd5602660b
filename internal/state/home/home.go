// Package home fills a run's private home directory. The user's own is never mounted.
package home

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"
)

// Logins are a few small files. A published adapter may name a whole directory of history beside them.
const (
	maxCopyBytes = 256 << 20
	maxCopyFiles = 20_000
)

// Home is a private home that no harness has touched yet.
type Home struct {
	dir          string
	bytes, files int64
	// Secrets are the tokens found in the files copied in.
	Secrets []string
	logins  []Login // the files that they were found in
}

// Create makes an empty home.
func Create(dir string) (*Home, error) {
	return &Home{dir: dir}, os.MkdirAll(dir, 0o700)
}

// Write puts a file at a clean, slash-separated name.
func (h *Home) Write(name string, data []byte, perm fs.FileMode) error {
	if !filepath.IsLocal(name) {
		return fmt.Errorf("%q is not below the home directory", name)
	}
	target := filepath.Join(h.dir, name)
	if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
		return err
	}
	return os.WriteFile(target, data, perm)
}

// CopyIn copies the named files and directories of the user's home, and returns those that exist.
func (h *Home) CopyIn(userHome string, names []string) (found []string, err error) {
	source := os.DirFS(userHome)
	for _, name := range names {
		if _, err := fs.Stat(source, path.Clean(name)); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			continue
		}
		err := fs.WalkDir(source, path.Clean(name), func(file string, _ fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			return h.copyFile(source, file)
		})
		if err != nil {
			return nil, fmt.Errorf("copying ~/%s: %w", name, err)
		}
		found = append(found, name)
	}
	return found, nil
}

func (h *Home) copyFile(source fs.FS, name string) error {
	// Stat follows a link, as people who keep their dotfiles elsewhere expect.
	info, err := fs.Stat(source, name)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
		return nil
	} else if err != nil {
		return err
	}
	h.bytes, h.files = h.bytes+info.Size(), h.files+1
	if h.bytes > maxCopyBytes || h.files > maxCopyFiles {
		return fmt.Errorf("it holds more than %d MiB or %d files: name only the login files in credential_paths", maxCopyBytes>>20, maxCopyFiles)
	}
	data, err := fs.ReadFile(source, name)
	if err != nil {
		return err
	}
	h.Secrets = append(h.Secrets, secretsIn(data)...)
	if tokens := digestTokens(data); tokens != "" {
		h.logins = append(h.logins, Login{Name: name, Digest: tokens, Unmarked: true})
	}
	return h.Write(name, data, info.Mode().Perm()&0o700|0o600)
}
