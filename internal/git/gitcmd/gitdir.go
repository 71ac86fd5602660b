package gitcmd

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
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

// Unbundle stores a bundle's objects once git has hashed and checked each, and every link from them. It returns
// the bundle's HEAD, if it has one. It does not use git fetch, which checks a bundle's objects only in recent versions.
func (g Git) Unbundle(ctx context.Context, bundle string) (head string, err error) {
	file, err := os.Open(bundle)
	if err != nil {
		return "", err
	}
	defer file.Close()
	r := bufio.NewReader(file)
	for line := ""; line != "\n"; { // the pack follows an empty line
		if line, err = r.ReadString('\n'); err != nil {
			return "", fmt.Errorf("their bundle is damaged: %w", err)
		}
		if match := bundleHead.FindStringSubmatch(line); match != nil {
			head = match[1]
		}
	}
	if err := g.Stream(ctx, r, io.Discard, "index-pack", "--stdin", "--strict", "--fix-thin"); err != nil {
		return "", fmt.Errorf("they fail git's checks: %w", err)
	}
	return head, nil
}

var bundleHead = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64}) HEAD\n$`)
