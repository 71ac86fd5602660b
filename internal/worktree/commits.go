package worktree

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/paddock-run/paddock/internal/safefs"
)

// Limits on reading the harness's objects, which may be built to exhaust git.
const (
	maxCopiedBytes = 1 << 30
	maxCopiedFiles = 500_000
	commitsTimeout = 2 * time.Minute
	gitMemoryLimit = "GIT_ALLOC_LIMIT=512m"
)

// commits is what the harness committed.
type commits struct {
	count int
	added []string // paths in its HEAD that the base lacks
}

// collectCommits bundles what HEAD has beyond the base. Git never runs in the
// harness's git directory, only on a copy of the objects in tmp.
func (w *Workspace) collectCommits(ctx context.Context, tmp, file string) (commits, error) {
	if len(w.Repos) == 0 {
		return commits{}, nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, commitsTimeout, fmt.Errorf("reading them took more than %v", commitsTimeout))
	defer cancel()
	if err := os.Remove(file); err != nil && !errors.Is(err, fs.ErrNotExist) { // an earlier call's
		return commits{}, err
	}
	gitDir, err := w.openGitDir()
	if err != nil {
		return commits{}, err
	}
	defer gitDir.Close()
	base := w.Repos[0].Commit
	head, err := readHead(gitDir)
	if err != nil || head == "" || head == base {
		return commits{}, err
	}
	span := []string{"HEAD"}
	if base != "" {
		span = append(span, "^"+base)
	}

	raw, err := w.commitRepo(filepath.Join(tmp, "raw"), head)
	if err != nil {
		return commits{}, err
	}
	if err := copyObjects(ctx, raw, gitDir, filepath.Join(tmp, "raw", "objects")); err != nil {
		return commits{}, err
	}
	out, err := raw.run(ctx, append([]string{"rev-list", "--count"}, span...)...)
	count, _ := strconv.Atoi(strings.TrimSpace(out))
	if err != nil || count == 0 {
		return commits{}, err
	}
	bundle := filepath.Join(tmp, "bundle")
	if _, err := raw.run(ctx, append([]string{"bundle", "create", "--quiet", bundle}, span...)...); err != nil {
		return commits{}, err
	}
	clean, err := w.commitRepo(filepath.Join(tmp, "clean"), head)
	if err != nil {
		return commits{}, err
	}
	if err := verifyBundle(ctx, clean, bundle); err != nil {
		return commits{}, err
	}
	list := []string{"ls-tree", "-r", "-z", "--name-only", head}
	if base != "" {
		list = []string{"diff-tree", "-r", "-z", "--name-only", "--no-renames", "--diff-filter=A", base, head}
	}
	if out, err = clean.run(ctx, list...); err != nil {
		return commits{}, err
	}
	if file != "" {
		err = copyFile(bundle, file)
	}
	return commits{count, records(out)}, err
}

func (w *Workspace) openGitDir() (*os.Root, error) {
	if w.inPlace() {
		return safefs.OpenRoot(w.path(w.gitDir(0)))
	}
	tree, err := safefs.OpenRoot(w.Root())
	if err != nil {
		return nil, err
	}
	defer tree.Close()
	return safefs.OpenDir(tree, ".git")
}

// commitRepo makes a repository with the base's history and head as its HEAD.
func (w *Workspace) commitRepo(dir, head string) (git, error) {
	top := w.Repos[0]
	var alternates []string
	if top.Objects != "" {
		alternates = []string{top.Objects}
	}
	g, err := scratchGit(dir, w.Source.SHA256, alternates...)
	if err != nil {
		return git{}, err
	}
	return g.with(gitMemoryLimit), errors.Join(writeFile(dir, "HEAD", head+"\n"), writeFile(dir, "shallow", top.Shallow))
}

// readHead returns "" for a branch with no commit.
func readHead(gitDir *os.Root) (string, error) {
	name := "HEAD"
	for range 5 {
		data, err := safefs.ReadFile(gitDir, name, 4096)
		if errors.Is(err, fs.ErrNotExist) && name != "HEAD" {
			return readPackedRef(gitDir, name)
		}
		if err != nil {
			return "", err
		}
		value := strings.TrimSpace(string(data))
		if isObjectID(value) {
			return value, nil
		}
		if name = strings.TrimPrefix(value, "ref: "); !plainRef.MatchString(name) || !safePath(name) {
			break
		}
	}
	return "", errors.New("HEAD names no commit")
}

var plainRef = regexp.MustCompile(`^refs/[^\pC ]+$`)

func readPackedRef(gitDir *os.Root, name string) (string, error) {
	data, err := safefs.ReadFile(gitDir, "packed-refs", maxMetadata)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	for line := range strings.Lines(string(data)) {
		if id, ok := strings.CutSuffix(line, " "+name+"\n"); ok && isObjectID(id) {
			return id, nil
		}
	}
	return "", nil
}

// Only objects are copied: not alternates, and not the indexes, which git would trust.
var objectFile = regexp.MustCompile(`^([0-9a-f]{2}(/[0-9a-f]{38,62})?|pack(/[0-9a-z-]+\.pack)?)$`)

func copyObjects(ctx context.Context, g git, gitDir *os.Root, dest string) error {
	objects, err := safefs.OpenDir(gitDir, "objects")
	if err != nil {
		return err
	}
	defer objects.Close()
	copied, err := copyTree(ctx, objects, dest, objectFile.MatchString)
	for _, name := range copied {
		if err == nil && path.Ext(name) == ".pack" {
			_, err = g.run(ctx, "index-pack", filepath.Join(dest, name))
		}
	}
	return err
}

// copyTree copies the regular files that wanted accepts, within the limits, and returns their paths.
func copyTree(ctx context.Context, from *os.Root, dest string, wanted func(string) bool) (copied []string, err error) {
	to, err := os.OpenRoot(dest)
	if err != nil {
		return nil, err
	}
	defer to.Close()
	room, entries := int64(maxCopiedBytes), maxCopiedFiles
	for queue := []string{"."}; len(queue) > 0; queue = queue[1:] {
		dir, err := safefs.OpenDir(from, queue[0])
		if err != nil {
			return nil, err
		}
		names, err := readNames(dir)
		for _, base := range names {
			name := path.Join(queue[0], base)
			info, failed := dir.Lstat(base)
			if err != nil || failed != nil || !wanted(name) {
				continue
			}
			if room, entries = room-info.Size(), entries-1; room < 0 || entries < 0 || len(name) > maxPath {
				err = fmt.Errorf("they take more than %d GiB or %d files", maxCopiedBytes>>30, maxCopiedFiles)
			} else if ctx.Err() != nil {
				err = context.Cause(ctx)
			} else if info.IsDir() {
				queue, err = append(queue, name), to.MkdirAll(name, 0o700)
			} else if f, _, failed := safefs.Open(dir, base); failed == nil {
				copied, err = append(copied, name), errors.Join(copyTo(to, name, 0o600, io.LimitReader(f, info.Size())), f.Close())
			}
		}
		if err = errors.Join(err, dir.Close()); err != nil {
			return nil, err
		}
	}
	return copied, nil
}

// verifyBundle has git hash and check every object of the bundle, and every
// link from them, in a repository that holds only the base.
func verifyBundle(ctx context.Context, clean git, bundle string) error {
	f, err := os.Open(bundle)
	if err != nil {
		return err
	}
	defer f.Close()
	r := bufio.NewReader(f)
	for line := ""; line != "\n"; { // the pack follows an empty line
		if line, err = r.ReadString('\n'); err != nil {
			return err
		}
	}
	return clean.stream(ctx, r, io.Discard, "index-pack", "--stdin", "--strict", "--fix-thin")
}

// copyFile leaves nothing at to if it fails.
func copyFile(from, to string) error {
	src, err := os.Open(from)
	if err != nil {
		return err
	}
	defer src.Close()
	dst, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(dst, src)
	if err = errors.Join(err, dst.Close()); err != nil {
		return errors.Join(err, os.Remove(to))
	}
	return nil
}
