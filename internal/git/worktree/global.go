package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/paddock-run/paddock/internal/git/gitcmd"
)

// globalIgnores returns the rules in the user's global ignore file. The sandbox gets to read them,
// so the file is never one that a repository's own configuration names, nor one relative to a repository.
func globalIgnores(ctx context.Context, src Source) (string, error) {
	g := gitcmd.ReadOnly("/")
	if src.GitDir != "" { // for includeIf
		g = g.With("GIT_DIR=" + src.GitDir)
	}
	out, err := g.Run(ctx, "config", "-z", "--show-scope", "--type=path", "--get-all", "core.excludesFile")
	if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || exit.ExitCode() != 1) { // 1 means that it is not set
		return "", err
	}
	name := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(os.Getenv("HOME"), ".config")), "git", "ignore")
	for setting := range slices.Chunk(gitcmd.Records(out), 2) {
		if scope := setting[0]; scope == "system" || scope == "global" {
			name = setting[1]
		}
	}
	info, err := os.Stat(name)
	switch {
	case !filepath.IsAbs(name), errors.Is(err, fs.ErrNotExist), err == nil && !info.Mode().IsRegular(): // as /dev/null is not
		return "", nil
	case err == nil && info.Size() > maxMetadata:
		return "", fmt.Errorf("%q is above %d MiB", name, maxMetadata>>20)
	}
	content, err := os.ReadFile(name)
	return string(content), err
}
