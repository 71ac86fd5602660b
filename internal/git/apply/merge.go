package apply

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"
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
func (s *scratch) merge(ctx context.Context, base, ours, theirs version, opaque bool) (merge, error) {
	switch {
	case ours == theirs, base == theirs:
		return merge{version: ours}, nil
	case ours == base:
		return merge{version: theirs}, nil
	case ours.absent():
		return merge{version: ours, conflict: "the run changed it, and you no longer have it"}, nil
	case theirs.absent():
		return merge{version: ours, conflict: "you changed it, and the run deleted it"}, nil
	case !ours.regular() || !theirs.regular() || base.mode == modeSymlink:
		return merge{version: ours, conflict: "you both changed it, and it is or was a symbolic link"}, nil
	}
	mode := ours.mode
	if mode == base.mode || base.absent() && theirs.mode == modeExecutable {
		mode = theirs.mode
	}
	switch {
	case ours.id == theirs.id, base.id == theirs.id:
		return merge{version: version{mode, ours.id}}, nil
	case ours.id == base.id:
		return merge{version: version{mode, theirs.id}}, nil
	}
	return s.mergeLines(ctx, mode, base, ours, theirs, opaque)
}

func (s *scratch) mergeLines(ctx context.Context, mode string, base, ours, theirs version, opaque bool) (merge, error) {
	for name, v := range map[string]version{"yours": ours, "base": base, "run": theirs} {
		content, err := s.blob(ctx, v)
		if err != nil {
			return merge{}, err
		}
		if opaque || isBinary(content) {
			return merge{version: ours, conflict: "you and the run have different versions, and it is not text"}, nil
		}
		if err := os.WriteFile(s.path(name), []byte(content), 0o600); err != nil {
			return merge{}, err
		}
	}
	merged := merge{version: version{mode: mode}}
	_, err := s.Line(ctx, "merge-file", "yours", "base", "run")
	// Its status counts the conflicts, up to 127.
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() > 0 && exit.ExitCode() < 128 {
		merged.marked, merged.conflict = true, "you and the run changed the same lines"
		if base.absent() {
			merged.conflict = "the run added it, and you have another file of that name"
		}
	} else if err != nil {
		return merge{}, err
	}
	merged.id, err = s.Line(ctx, "hash-object", "-w", "--no-filters", "yours")
	return merged, err
}

// includes reports whether ours has the change from one version to the other already.
func (s *scratch) includes(ctx context.Context, ours, from, to version, opaque bool) (bool, error) {
	merged, err := s.merge(ctx, from, ours, to, opaque)
	return merged == merge{version: ours}, err
}
