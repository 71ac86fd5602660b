package adapters

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/agext/levenshtein"

	"github.com/paddock-run/paddock/internal/text/termtext"
)

var (
	// ErrNotFound is wrapped by the error for an id that no adapter has.
	ErrNotFound = errors.New("no such adapter")
	// ErrNotApproved is wrapped by the error with which a [Gate] refuses an adapter.
	ErrNotApproved = errors.New("not approved")
)

// Error is one mistake in an adapter file. Several are joined with
// [errors.Join], in the order of their lines.
type Error struct {
	File    string
	Line    int    // 0 if it concerns the whole file
	Field   string // such as spec.launch.command[1]; may be empty
	Message string // what is wrong, and the fix
}

func (e *Error) Error() string {
	where := e.File
	if e.Line > 0 {
		where += ":" + strconv.Itoa(e.Line)
	}
	if e.Field != "" {
		where += ": " + e.Field
	}
	return Visible(where + ": " + e.Message)
}

// Visible is how a review or an error shows text from an untrusted file.
func Visible(s string) string { return termtext.Visible(s) }

// Choices is the fix for a word that is not among known.
func Choices(word string, known []string) string {
	if near := Nearest(word, known...); near != "" {
		return fmt.Sprintf("did you mean %q?", near)
	}
	return "use one of: " + strings.Join(known, ", ")
}

// Nearest returns the known word that word may be a typo of, or "".
func Nearest(word string, known ...string) string {
	if len(word) > 100 {
		return ""
	}
	best, limit := "", min(len(word)/3+2, 4)
	for _, k := range known {
		if d := levenshtein.Distance(strings.ToLower(word), strings.ToLower(k), nil); d < limit {
			best, limit = k, d
		}
	}
	return best
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// withoutPath drops the path from an error whose message will name it anyway.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
