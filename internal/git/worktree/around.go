package worktree

import "context"

// Around returns the top of the repository that holds dir or, outside any, dir itself.
func Around(ctx context.Context, dir string) string {
	if dir == "" {
		return ""
	}
	if source, err := Resolve(ctx, dir, "", ""); err == nil {
		return source.Repo
	}
	return dir
}
