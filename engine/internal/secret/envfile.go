package secret

import (
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
)

const (
	maxEnvFileBytes = 1 << 20
	maxEnvVariables = 1000
)

var (
	// assignment matches a variable with a value that is in quotes, perhaps over several lines, or ends at a comment.
	assignment = regexp.MustCompile(`(?m)^[ \t\x{feff}]*(?:export[ \t]+)?([\w.-]+)[ \t]*=[ \t]*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|(.*?)(?:[ \t]#.*)?$)`)
	// plainWord matches a development password such as "postgres", whose masking would garble all that mentions the word.
	plainWord = regexp.MustCompile(`^[a-z_-]{0,15}$`)
)

// InEnvFile returns the likely secrets of the file at name below dir, if its name says that it sets environment
// variables, as .env, .env.local, .envrc and prod.env do. One that cannot be read has none to leak.
func InEnvFile(dir, name string) (secrets []string) {
	if !strings.HasPrefix(path.Base(name), ".env") && path.Ext(name) != ".env" {
		return nil
	}
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	text, _ := io.ReadAll(io.LimitReader(file, maxEnvFileBytes))
	for _, match := range assignment.FindAllStringSubmatch(string(text), maxEnvVariables) {
		variable, value := match[1], strings.TrimSpace(match[2]+match[3]+match[4])
		if secrets = append(secrets, PasswordsIn(variable, value)...); Likely(variable, value) {
			secrets = append(secrets, value)
		}
	}
	return slices.DeleteFunc(secrets, plainWord.MatchString)
}
