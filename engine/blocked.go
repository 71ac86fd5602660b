package engine

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/fsutil/safefs"
	"github.com/paddock-run/paddock/internal/report/transcript"
)

const (
	blockedVariable = "PADDOCK_BLOCKED_FILE"
	// blockedName is in /tmp, which is outside the diff and new for each run.
	blockedName     = "paddock-blocked"
	maxBlockedBytes = 4 << 10
)

// blockedFile is the path that the harness sees.
func (r *run) blockedFile() string {
	if r.onHost() {
		return r.scratch("tmp", blockedName)
	}
	return path.Join(tmpPath, blockedName)
}

// readBlocked runs when the sandbox is gone and its /tmp is not. Anything of that name counts, but only a regular file is read.
func (r *run) readBlocked() error {
	var note []byte
	err := inRoot(r.scratch("tmp"), func(root *os.Root) error {
		file, _, err := safefs.Open(root, blockedName)
		if err != nil {
			return err
		}
		defer file.Close()
		note, err = io.ReadAll(io.LimitReader(file, maxBlockedBytes+transcript.Slack))
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		r.warn("the file of %s was not read: %v", blockedVariable, err)
	}
	r.blockedNote = new(string(note))
	return nil
}

// blocked comes after leaveHome, which may learn of more secrets.
func (r *run) blocked() *outcome {
	text := transcript.NewCleaner(r.scrub, r.origin().Paths).Cut(*r.blockedNote, maxBlockedBytes)
	text = strings.TrimSpace(strings.ReplaceAll(strings.TrimPrefix(text, "\uFEFF"), "\r\n", "\n"))
	return &outcome{event.Failure, event.ReasonBlocked, cmp.Or(text, "the harness is blocked, and did not say why")}
}
