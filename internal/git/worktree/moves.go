package worktree

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"math"
	"os"

	"github.com/paddock-run/paddock/internal/fsutil/safefs"
)

const reasonMaybeMoved = "deleted, but perhaps moved to a path that is left out"

// An oversize is a file whose content the stage has no room for.
type oversize struct {
	entry         // with no ID
	reason string // reasonTooLarge or reasonFull
}

// pairMoves keeps a move from becoming a bare deletion. An oversize file with a deleted file's content is staged as
// a rename, which needs no room. The others are left out, and so is each deletion that could be the start of one.
func (s *scanner) pairMoves(ctx context.Context, root *os.Root, gone []entry) (deleted []entry, kept []string) {
	sources, sizes := map[string][]entry{}, map[int64]bool{}
	for _, e := range gone {
		id, size := e.content()
		sources[id], sizes[size] = append(sources[id], e), true
	}
	paired, smallest := map[string]bool{}, int64(math.MaxInt64)
	for _, file := range s.oversize {
		var id, lfsID string
		if s.base[file.Path] == nil && sizes[file.Size] && ctx.Err() == nil { // git renames only to a new path
			id, lfsID = contentIDs(root, file.entry, gone[0].ID)
		}
		if len(sources[id]) == 0 {
			id = lfsID
		}
		if len(sources[id]) == 0 {
			s.leaveOut(file.Path, file.reason)
			smallest = min(smallest, file.Size)
			continue
		}
		from := sources[id][0]
		sources[id], paired[from.Path] = sources[id][1:], true
		s.stage.moved = append(s.stage.moved, entry{Path: file.Path, Mode: file.Mode, ID: from.ID})
	}
	for _, e := range gone {
		// Git takes no file for the source of one that is over twice its size.
		if _, size := e.content(); paired[e.Path] || size < smallest/2 {
			deleted = append(deleted, e)
		} else {
			s.leaveOut(e.Path, reasonMaybeMoved)
			kept = append(kept, e.Path)
		}
	}
	return deleted, kept
}

// content identifies what the file holds when it is checked out.
func (e *entry) content() (id string, size int64) {
	if e.LFS.ID != "" {
		return e.LFS.ID, e.LFS.Size
	}
	return e.ID, e.Size
}

// contentIDs returns a regular file's id as a blob, in the format of like, and as LFS content. Both are empty if it cannot be read.
func contentIDs(root *os.Root, file entry, like string) (blobID, lfsID string) {
	f, _, err := safefs.Open(root, file.Path)
	if err != nil {
		return "", ""
	}
	defer f.Close()
	blob, lfs := newBlobHash(like, file.Size), sha256.New()
	if _, err := io.CopyN(io.MultiWriter(blob, lfs), f, file.Size); err != nil {
		return "", ""
	}
	return hex.EncodeToString(blob.Sum(nil)), hex.EncodeToString(lfs.Sum(nil))
}
