package worktree

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"github.com/paddock-run/paddock/internal/fsutil/safefs"
	"github.com/paddock-run/paddock/internal/git/gitcmd"
)

// tips are the harness's HEAD and branches, read without git.
type tips struct {
	head     string // "" on a branch with no commit
	branches map[string]string
}

const maxRefSize = 4096

var branchRef = regexp.MustCompile(`^refs/heads/[^\pC ~^:?*\[\\]+$`)

func readTips(ctx context.Context, gitDir *os.Root) (tips, error) {
	t := tips{branches: map[string]string{}}
	add := func(name, id string) {
		if id = strings.TrimSpace(id); isObjectID(id) && branchRef.MatchString(name) && safePath(name) && !strings.HasSuffix(name, ".lock") {
			t.branches[name] = id
		}
	}
	packed, err := safefs.ReadFile(gitDir, "packed-refs", maxMetadata)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return tips{}, err
	}
	for line := range strings.SplitSeq(string(packed), "\n") {
		id, name, _ := strings.Cut(line, " ")
		add(name, id)
	}
	loose := func(name string) bool { return name == "refs" || strings.HasPrefix(name+"/", "refs/heads/") }
	if err := eachFile(ctx, gitDir, loose, func(name string, content io.Reader) error {
		id, err := io.ReadAll(io.LimitReader(content, maxRefSize))
		add(name, string(id))
		return err
	}); err != nil {
		return tips{}, err
	}

	data, err := safefs.ReadFile(gitDir, "HEAD", maxRefSize)
	if err != nil {
		return tips{}, err
	}
	t.head = strings.TrimSpace(string(data))
	if name, ok := strings.CutPrefix(t.head, "ref: "); ok && branchRef.MatchString(name) && safePath(name) {
		t.head = t.branches[name]
	} else if !isObjectID(t.head) {
		return tips{}, errors.New("HEAD names no commit")
	}
	return t, nil
}

func (t tips) moved(base string) bool {
	for _, id := range t.branches {
		if id != base {
			return true
		}
	}
	return t.head != "" && t.head != base
}

// write puts the tips in a repository of the host's, where no name becomes a path.
func (t tips) write(gitDir string) error {
	var packed strings.Builder
	for name, id := range t.branches {
		packed.WriteString(id + " " + name + "\n")
	}
	if t.head != "" {
		if err := gitcmd.WriteFile(gitDir, "HEAD", t.head+"\n"); err != nil {
			return err
		}
	}
	return gitcmd.WriteFile(gitDir, "packed-refs", packed.String())
}
