package worktree

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/paddock-run/paddock/internal/fsutil/safefs"
	"github.com/paddock-run/paddock/internal/git/gitcmd"
)

// maxRepos bounds the submodules of a workspace, at all levels together.
const maxRepos = 1000

func (b *builder) addSubmodule(ctx context.Context, parentDir string, parent Source, link gitlink) error {
	dir := join(parentDir, link.Path)
	if b.inPlace() && !b.hasDotGit(dir) {
		return nil
	}
	if len(b.Repos) > maxRepos {
		return fmt.Errorf("the repository has more than %d submodules", maxRepos)
	}
	for _, g := range submoduleRepos(parent, link) {
		src, err := describe(ctx, g)
		if err != nil || src.SHA256 != parent.SHA256 {
			continue
		}
		src.AtHead = parent.AtHead && src.Commit == link.Commit && g.Dir == filepath.Join(parent.Repo, link.Path)
		src.Commit = link.Commit
		// The cache may hold the commit from another repository, which this one has no right to.
		if commit, _ := commitOf(ctx, g, link.Commit); commit != link.Commit {
			continue
		}
		p, err := b.pack(ctx, src)
		if err != nil {
			return fmt.Errorf("cannot use submodule %q: %w", dir, err)
		}
		if !b.inPlace() && !isRealDir(b.Root(), dir) {
			return unsafePath(dir)
		}
		return b.addRepo(ctx, dir, src, p)
	}
	b.missingSubs = append(b.missingSubs, dir)
	return context.Cause(ctx)
}

// submoduleRepos lists where the host may keep a submodule. Its URL is never used.
func submoduleRepos(parent Source, link gitlink) []gitcmd.Git {
	var repos []gitcmd.Git
	if dir := filepath.Join(parent.Repo, link.Path); isRealDir(parent.Repo, link.Path) && exists(filepath.Join(dir, ".git")) {
		repos = append(repos, userGitAt(filepath.Join(dir, ".git"), dir))
	}
	for _, gitDir := range []string{parent.GitDir, parent.CommonDir} {
		if dir := filepath.Join(gitDir, "modules", link.Name); link.Name != "" && exists(dir) {
			repos = append(repos, userGitAt(dir, dir))
		}
	}
	return repos
}

// isRealDir reports whether name is a directory below top that no link leads to.
func isRealDir(top, name string) bool {
	root, err := os.OpenRoot(top)
	if err != nil {
		return false
	}
	defer root.Close()
	dir, err := safefs.OpenDir(root, name)
	return err == nil && dir.Close() == nil
}
