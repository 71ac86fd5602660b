package home

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/paddock-run/paddock/internal/fsutil/hostpath"
)

// CopyUserFiles copies the named files and directories of the user's home, such as their instructions and skills.
// It copies what each link leads to, since people keep these among their dotfiles. It returns what it passed over:
// a link that leads nowhere, in a circle or to the whole home, and what is behind a link and private to the user.
// Whoever wrote a skill, which may be a harness, could otherwise link to the user's keys.
func (h *Home) CopyUserFiles(userHome string, names []string) (skipped []string, err error) {
	c := userFiles{Home: h, from: hostpath.Resolve(userHome)}
	for _, name := range names {
		if _, err := os.Lstat(filepath.Join(userHome, name)); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			continue
		}
		if err := c.copy(name, nil); err != nil {
			return nil, fmt.Errorf("--user-files cannot copy ~/%s: %w", name, err)
		}
	}
	return c.skipped, nil
}

type userFiles struct {
	*Home
	from          string
	size, entries int64
	skipped       []string
}

func (c *userFiles) copy(name string, parents []fs.FileInfo) error {
	source := filepath.Join(c.from, name)
	info, err := os.Stat(source)
	if err != nil || info.Mode()&0o044 == 0 && hostpath.Resolve(source) != source ||
		info.IsDir() && (hostpath.Holds(source, c.from) || slices.ContainsFunc(parents, func(parent fs.FileInfo) bool { return os.SameFile(parent, info) })) {
		c.skipped = append(c.skipped, "~/"+name)
		return nil //nolint:nilerr // the caller warns
	}
	if c.size, c.entries = c.size+info.Size(), c.entries+1; c.size > maxCopyBytes || c.entries > maxCopyFiles {
		return fmt.Errorf("your files take more than %d MiB or %d entries: move some away, or give --user-files=false", maxCopyBytes>>20, maxCopyFiles)
	}
	if info.Mode().IsRegular() {
		data, err := os.ReadFile(source)
		if err != nil {
			return err
		}
		return c.Write(name, data, info.Mode().Perm()&0o700|0o600)
	}
	if !info.IsDir() {
		return nil
	}
	children, err := os.ReadDir(source)
	for _, child := range children {
		if err == nil && child.Name() != ".git" { // a skill is often a clone, whose remote may hold a token
			err = c.copy(path.Join(name, child.Name()), append(parents, info))
		}
	}
	return err
}

// WriteIdentity gives git in the home these settings of its section "user".
func (h *Home) WriteIdentity(name, email string) error {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	config := "[user]\n"
	for _, setting := range [][2]string{{"name", name}, {"email", email}} {
		if setting[1] != "" {
			config += fmt.Sprintf("\t%s = \"%s\"\n", setting[0], quote.Replace(setting[1]))
		}
	}
	return h.Write(".gitconfig", []byte(config), 0o600)
}
