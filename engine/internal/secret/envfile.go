package secret

import (
	"io"
	"os"
	"path"
	"regexp"
	"strings"

	"github.com/paddock-run/paddock/internal/fsutil/safefs"
)

const (
	maxEnvFileBytes = 1 << 20
	maxEnvVariables = 1000
)

// assignment matches a variable with a value that is in quotes, perhaps over several lines, or ends at a comment.
var assignment = regexp.MustCompile(`(?m)^[ \t\x{feff}]*(?:export[ \t]+)?([\w.-]+)[ \t]*=[ \t]*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|(.*?)(?:[ \t]#.*)?$)`)

// IsEnvFile guesses by its name whether a file sets environment variables, as .env, .env.local, .envrc and prod.env do.
func IsEnvFile(name string) bool {
	return strings.HasPrefix(path.Base(name), ".env") || path.Ext(name) == ".env"
}

// HideEnvFile hides the likely secrets of the file at name, below dir. One that cannot be read has none to leak.
func (s *Set) HideEnvFile(dir, name string) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return
	}
	defer root.Close()
	file, _, err := safefs.OpenAsIs(root, name)
	if err != nil {
		return
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, maxEnvFileBytes))
	for _, match := range assignment.FindAllStringSubmatch(string(text), maxEnvVariables) {
		variable, value := match[1], strings.TrimSpace(match[2]+match[3]+match[4])
		if Likely(variable, value) {
			s.Hide(value)
		}
		for _, password := range PasswordsIn(variable, value) {
			s.Hide(password)
		}
	}
}
