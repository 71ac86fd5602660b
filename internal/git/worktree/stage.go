package worktree

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha1" //nolint:gosec // git's object ids
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/paddock-run/paddock/internal/fsutil/safefs"
	"github.com/paddock-run/paddock/internal/git/gitcmd"
)

// Limits on what one diff holds.
const (
	maxFileSize    = 100 << 20
	maxStagedBytes = 2 << 30
	maxStagedFiles = 250_000
)

var (
	reasonTooLarge = fmt.Sprintf("larger than %d MiB", maxFileSize>>20)
	reasonFull     = fmt.Sprintf("beyond the limit of %d GiB or %d files", maxStagedBytes>>30, maxStagedFiles)
)

// A stage is a host-only repository whose work tree holds copies of changed
// files. Git converts and hashes them there, by the attributes in its index.
type stage struct {
	gitcmd.Series
	gitDir  string
	tree    *os.Root
	inPlace bool

	// attrSuffix is added to the name .gitattributes, so that git does not obey the harness's.
	attrSuffix string
	paths      []string
	bytes      int64
	moved      []entry // new paths for blobs of the base, which need no copy
}

// scratchGit makes, in dir, a repository for the host alone, with an empty work tree.
func scratchGit(dir string, sha256 bool, borrowed ...string) gitcmd.Series {
	g := gitcmd.Isolated(dir, filepath.Join(dir, "files")).Series()
	g.Fail(gitcmd.Init(dir, sha256, "\tsafecrlf = false\n\tfsync = none\n\tlooseCompression = 1\n", borrowed...))
	g.Fail(os.Mkdir(g.Git.Dir, 0o700))
	return g
}

// newStage makes a stage in dir. The caller closes its tree.
func (w *Workspace) newStage(dir string, alternates ...string) (*stage, error) {
	for _, r := range w.Repos {
		if r.Objects != "" {
			alternates = append(alternates, r.Objects)
		}
	}
	g := scratchGit(dir, w.Source.SHA256, alternates...)
	tree, err := os.OpenRoot(g.Git.Dir)
	return &stage{Series: g, gitDir: dir, tree: tree, inPlace: w.inPlace(), attrSuffix: "-" + rand.Text()}, cmp.Or(g.Err(), err)
}

func (st *stage) stagedName(name string) string {
	parts := strings.Split(name, "/")
	for i, part := range parts {
		if folded(part) == ".gitattributes" {
			parts[i] += st.attrSuffix
		}
	}
	return strings.Join(parts, "/")
}

// add copies a file or link to the stage, or gives the reason why not. An error is the host's own.
func (st *stage) add(dir *os.Root, name string, info fs.FileInfo) (reason string, err error) {
	staged := st.stagedName(name)
	switch {
	case info.Size() > maxFileSize:
		return reasonTooLarge, nil
	case len(staged) > maxPath:
		return reasonLongPath, nil
	case st.bytes+info.Size() > maxStagedBytes || len(st.paths) == maxStagedFiles:
		return reasonFull, nil
	}
	content, err := openContent(dir, info)
	if err != nil {
		return reasonUnreadable, nil // the rest of the diff is still good
	}
	defer content.Close()
	if err := st.tree.MkdirAll(path.Dir(staged), 0o700); err != nil {
		return "", err
	}
	st.paths, st.bytes = append(st.paths, name), st.bytes+info.Size()
	if gitMode(info) == gitcmd.ModeSymlink {
		target, _ := io.ReadAll(content) // it is in memory
		return "", st.tree.Symlink(string(target), staged)
	}
	return "", copyTo(st.tree, staged, 0o600|info.Mode()&0o100, io.LimitReader(content, info.Size()))
}

// openContent opens what git would store: a file's bytes or a link's target.
func openContent(dir *os.Root, info fs.FileInfo) (io.ReadCloser, error) {
	if gitMode(info) == gitcmd.ModeSymlink {
		target, err := dir.Readlink(info.Name())
		return io.NopCloser(strings.NewReader(target)), err
	}
	f, _, err := safefs.Open(dir, info.Name())
	return f, err
}

// sameContent reports whether the file is byte for byte old's blob or its LFS content.
func sameContent(dir *os.Root, info fs.FileInfo, old *entry) bool {
	asLFS := old.LFS.ID != "" && old.LFS.Size == info.Size()
	if !asLFS && old.Size != info.Size() {
		return false
	}
	content, err := openContent(dir, info)
	if err != nil {
		return false
	}
	defer content.Close()
	blob := newBlobHash(old.ID, info.Size())
	if asLFS {
		if old.LFS.matches(io.TeeReader(content, blob)) {
			return true
		}
	} else if _, err := io.CopyN(blob, content, info.Size()); err != nil {
		return false
	}
	return hex.EncodeToString(blob.Sum(nil)) == old.ID
}

// newBlobHash starts the id of a blob, in the format of the id like.
func newBlobHash(like string, size int64) hash.Hash {
	blob := sha1.New() //nolint:gosec // git's object ids
	if len(like) == 2*sha256.Size {
		blob = sha256.New()
	}
	fmt.Fprintf(blob, "blob %d\x00", size)
	return blob
}

// store adds the staged files to the index and the object store.
func (st *stage) store(ctx context.Context) (warnings notes) {
	var names []string
	for _, name := range st.paths {
		names = append(names, st.stagedName(name))
	}
	update := func() error {
		_, err := st.Git.Feed(ctx, gitcmd.JoinRecords(names), "update-index", "--add", "--replace", "-z", "--stdin")
		return err
	}
	first := update()
	if first == nil {
		return nil
	}
	// One file that is not in the encoding the base declares must not cost the whole diff.
	if err := gitcmd.WriteFile(st.gitDir, "info/attributes", "* !working-tree-encoding\n"); err != nil || update() != nil {
		st.Fail(errors.Join(first, err))
		return nil
	}
	return notes{fmt.Sprintf("working-tree-encoding was not applied, so the diff may not apply to files that have it: %v", first)}
}
