package apply

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"

	"github.com/paddock-run/paddock/internal/git/gitcmd"
)

// sniffBytes is how far git looks for the NUL that makes a file binary.
const sniffBytes = 8000

func isBinary(content string) bool {
	return strings.Contains(content[:min(len(content), sniffBytes)], "\x00")
}

// A merge is the outcome for one path.
type merge struct {
	version         // what the work tree is to hold
	conflict string // why the two sides do not go together
	marked   bool   // version holds both, between conflict markers
}

// merge joins the user's change of base with the run's. An opaque file is never merged by lines.
func (s *scratch) merge(ctx context.Context, base, ours, theirs version, opaque bool) merge {
	switch {
	case ours == theirs, base == theirs:
		return merge{version: ours}
	case ours == base:
		return merge{version: theirs}
	case ours.Absent():
		return merge{version: ours, conflict: "the run changed it, and you no longer have it"}
	case theirs.Absent():
		return merge{version: ours, conflict: "you changed it, and the run deleted it"}
	case !ours.Regular() || !theirs.Regular() || base.Mode == gitcmd.ModeSymlink:
		return merge{version: ours, conflict: "you both changed it, and it is or was a symbolic link"}
	}
	mode := ours.Mode
	if mode == base.Mode || base.Absent() && theirs.Mode == gitcmd.ModeExecutable {
		mode = theirs.Mode
	}
	switch {
	case ours.ID == theirs.ID, base.ID == theirs.ID:
		return merge{version: version{Mode: mode, ID: ours.ID}}
	case ours.ID == base.ID:
		return merge{version: version{Mode: mode, ID: theirs.ID}}
	}
	return s.mergeLines(ctx, mode, base, ours, theirs, opaque)
}

func (s *scratch) mergeLines(ctx context.Context, mode string, base, ours, theirs version, opaque bool) merge {
	for name, v := range map[string]version{"yours": ours, "base": base, "run": theirs} {
		content := s.blob(ctx, v)
		if opaque || isBinary(content) {
			return merge{version: ours, conflict: "you and the run have different versions, and it is not text"}
		}
		s.Fail(os.WriteFile(s.path(name), []byte(content), 0o600))
	}
	merged := merge{version: version{Mode: mode}}
	_, err := s.Git.Run(ctx, "merge-file", "yours", "base", "run")
	// Its status counts the conflicts, up to 127.
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() > 0 && exit.ExitCode() < 128 {
		merged.marked, merged.conflict = true, "you and the run changed the same lines"
		if base.Absent() {
			merged.conflict = "the run added it, and you have another file of that name"
		}
	} else {
		s.Fail(err)
	}
	merged.ID = s.Line(ctx, "hash-object", "-w", "--no-filters", "yours")
	return merged
}

// includes reports whether ours has the change from one version to the other already.
func (s *scratch) includes(ctx context.Context, ours, from, to version, opaque bool) bool {
	return s.merge(ctx, from, ours, to, opaque) == merge{version: ours}
}
