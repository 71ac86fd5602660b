package gitcmd

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
)

// Branch is what HEAD names in a new git directory.
const Branch = "refs/heads/paddock"

// AlternatesFile is the file of a git directory that lists the directories from which git borrows objects.
const AlternatesFile = "objects/info/alternates"

// Init writes the least that git takes for a repository, which keeps the user's templates out. config continues
// the section [core]. The protect settings make git refuse any path that some file system would read as .git.
func Init(gitDir string, sha256 bool, config string, borrowed ...string) error {
	format := "[core]\n\trepositoryformatversion = 0\n"
	if sha256 {
		format = "[extensions]\n\tobjectformat = sha256\n[core]\n\trepositoryformatversion = 1\n"
	}
	for _, sub := range []string{"refs/heads", "info", "objects/info", "objects/pack"} {
		if err := os.MkdirAll(filepath.Join(gitDir, sub), 0o755); err != nil {
			return err
		}
	}
	return errors.Join(
		WriteFile(gitDir, "HEAD", "ref: "+Branch+"\n"),
		WriteFile(gitDir, "config", format+"\tbare = false\n\tprotectHFS = true\n\tprotectNTFS = true\n"+config),
		WriteFile(gitDir, AlternatesFile, Alternates(borrowed...)))
}

// Alternates is the content of an [AlternatesFile].
func Alternates(dirs ...string) string {
	var lines strings.Builder
	for _, dir := range dirs {
		lines.WriteString(`"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(dir) + "\"\n")
	}
	return lines.String()
}

// WriteFile writes a file of a git directory that no sandbox has seen.
func WriteFile(gitDir, name, content string) error {
	return os.WriteFile(filepath.Join(gitDir, name), []byte(content), 0o644) //nolint:gosec // another uid may read it in the sandbox
}
