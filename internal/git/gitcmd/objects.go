package gitcmd

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// maxObject bounds an object that is read into memory.
const maxObject = 16 << 20

// ErrMissing is the error for an object that the repository lacks.
var ErrMissing = errors.New("objects are missing, as in a partial clone: check the commit out once, so that git fetches them")

// IsObjectID reports whether s is a whole id, of SHA-1 or SHA-256.
func IsObjectID(s string) bool {
	return (len(s) == 40 || len(s) == 64) && strings.Trim(s, "0123456789abcdef") == ""
}

// GitDir returns the git directory that g names outright, as one from [Isolated] does.
func (g Git) GitDir() string {
	for _, pair := range slices.Backward(g.env) {
		if dir, ok := strings.CutPrefix(pair, "GIT_DIR="); ok {
			return dir
		}
	}
	panic("gitcmd: no git directory is named")
}

// Objects asks git cat-file --batch for small objects. It passes over those that are missing, and then returns [ErrMissing].
func (b *Batch) Objects(ids []string, each func(i int, content string)) error {
	if len(ids) == 0 {
		return nil
	}
	var missing error
	err := b.Ask(strings.Join(ids, "\n")+"\n", func(r *bufio.Reader) error {
		for i, id := range ids {
			line, err := r.ReadString('\n')
			if err != nil {
				return err
			}
			header := strings.Fields(line)
			if len(header) != 3 {
				missing = ErrMissing
				continue
			}
			size, err := strconv.Atoi(header[2])
			if err != nil || size > maxObject {
				return fmt.Errorf("object %s is above %d MiB", id, maxObject>>20)
			}
			content := make([]byte, size+1)
			if _, err := io.ReadFull(r, content); err != nil {
				return err
			}
			each(i, string(content[:size]))
		}
		return nil
	})
	if err != nil {
		return err
	}
	return missing
}
