package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/paddock-run/paddock/internal/fsutil/safefs"
)

const (
	gitIdentity = "[user]\n\tname = paddock\n\temail = agent@paddock.invalid\n"
	// A --workdir or a mount may be another user's, and a repository's settings can do no more here than the harness can.
	gitTrust = "[safe]\n\tdirectory = *\n"
)

// writeGitConfig gives git its defaults in the home, where they hold for every repository and anything else overrides them.
// It stops at the first file that the home has already. Git reads the first only if XDG_CONFIG_HOME is not set.
func (s *Site) writeGitConfig() error {
	config := gitIdentity
	if !s.plan.OnHost {
		config += gitTrust
	}
	return safefs.InRoot(s.OnHost().Home, func(home *os.Root) error {
		for _, name := range []string{".config/git/config", ".gitconfig"} {
			if _, err := home.Lstat(name); !errors.Is(err, fs.ErrNotExist) {
				return nil // or something else is in its way
			}
			if err := errors.Join(home.MkdirAll(path.Dir(name), 0o700), safefs.Create(home, name, 0o600, strings.NewReader(config))); err != nil {
				return err
			}
		}
		return nil
	})
}
