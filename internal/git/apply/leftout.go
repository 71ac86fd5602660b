package apply

import (
	"fmt"
	"strings"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/fsutil"
)

// largeFile is half of what a diff holds of one file. Git takes no smaller file for the source of one that is too large.
const largeFile = 50 << 20

// omissions are the paths that a diff lacks, with the reason for each. What the run made of them is not known.
type omissions map[string]string

func omissionsOf(changes *event.Changes) omissions {
	all := omissions{}
	if changes == nil { // a diff that was made late has no list
		return all
	}
	for _, left := range changes.LeftOut {
		all[strings.TrimSuffix(left.Path, "/")] = left.Reason
	}
	return all
}

func (o omissions) covers(name string) bool { return fsutil.WithinSet(name, o) }

// mayBeMove says why the deletion of a file of this size may be half of a move, or returns "".
// Only a path that is left out for its size raises a doubt.
func (o omissions) mayBeMove(size int64) string {
	for _, name := range sortedNames(o) {
		if reason := o[name]; strings.HasPrefix(reason, "beyond the limit") || strings.HasPrefix(reason, "larger than") && size > largeFile {
			return fmt.Sprintf("the run may have moved it to %q, which the diff lacks: %s", name, reason)
		}
	}
	return ""
}
