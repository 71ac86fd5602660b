// Package gitcheck finds a patch or a bundle that has been cut or overwritten, from the file alone.
// It is for those whose digest is not known, and reads each once in constant memory.
package gitcheck

import (
	"bufio"
	"bytes"
	"crypto/sha1" //nolint:gosec // git's checksum of a pack
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
)

// Counts sums up a patch as a run's result does, in which a rename is two files.
type Counts struct {
	Files, Insertions, Deletions int
	// Retyped says that a file became a link, or the reverse. The patch then has more lines than the diffstat.
	Retyped bool
}

var errCut = errors.New("it is cut short")

// lines yields a patch's lines, each clipped to the reader's buffer. At the end, text is empty.
type lines struct {
	r      *bufio.Reader
	text   string
	number int
	err    error
}

func (l *lines) next() {
	line, err := l.r.ReadSlice('\n')
	for l.text = string(line); errors.Is(err, bufio.ErrBufferFull); {
		_, err = l.r.ReadSlice('\n')
	}
	if l.number++; errors.Is(err, io.EOF) && l.text != "" {
		l.fail(errCut)
	} else if err != nil && !errors.Is(err, io.EOF) {
		l.fail(err)
	}
	if l.err != nil {
		l.text = ""
	}
}

func (l *lines) fail(err error) {
	if l.err == nil {
		l.err = err
	}
	l.text = ""
}

func (l *lines) at(prefix string) bool { return strings.HasPrefix(l.text, prefix) }

// take passes the line if it starts with prefix.
func (l *lines) take(prefix string) bool {
	found := l.at(prefix)
	if found {
		l.next()
	}
	return found
}

func (l *lines) need(found bool) {
	if !found && l.text == "" {
		l.fail(errCut)
	} else if !found {
		l.fail(fmt.Errorf("line %d is not part of a patch", l.number))
	}
}

var (
	hunkHeader = regexp.MustCompile(`^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@`)
	// noContent is the index line of an empty file that is added or deleted, in either object format.
	noContent = regexp.MustCompile(`^index (0+\.\.` + emptyBlob + `|` + emptyBlob + `\.\.0+)\n`)
)

const emptyBlob = `(e69de29bb2d1d6434b8b29ae775ad8c2e48c5391|473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813)`

// Patch reads what `git diff-tree --patch --binary --full-index` wrote. A patch that is cut between
// two files or two hunks is well formed, so compare the counts with those that it should have.
func Patch(patch io.Reader) (counts Counts, err error) {
	l := &lines{r: bufio.NewReaderSize(patch, 64<<10)}
	previous := ""
	for l.next(); l.text != ""; {
		if l.text == previous {
			counts.Retyped = true
		} else {
			counts.Files++
		}
		previous = l.text
		l.need(l.take("diff --git "))
		if l.header(&counts) {
			l.content(&counts)
		}
	}
	return counts, l.err
}

// header says whether content must follow.
func (l *lines) header(counts *Counts) bool {
	complete := false
	if l.take("old mode ") {
		l.need(l.take("new mode "))
		complete = true
	}
	if l.take("new file mode ") || l.take("deleted file mode ") {
		complete = false
	}
	if l.at("similarity index ") {
		complete = l.at("similarity index 100%")
		counts.Files++
		l.next()
		l.need(l.take("rename from ") && l.take("rename to "))
	}
	if !l.at("index ") {
		l.need(complete)
		return false
	}
	empty := noContent.MatchString(l.text)
	l.next()
	return !empty || l.at("GIT binary patch\n")
}

func (l *lines) content(counts *Counts) {
	if l.take("GIT binary patch\n") {
		for range 2 { // forward and reverse
			l.need(l.take("literal ") || l.take("delta "))
			for isBase85(l.text) {
				l.next()
			}
			l.need(l.take("\n"))
		}
		return
	}
	l.need(l.take("--- ") && l.take("+++ ") && l.at("@@ "))
	for l.at("@@ ") {
		l.hunk(counts)
	}
}

// isBase85 goes by the length, which a line's first letter gives.
func isBase85(line string) bool {
	if line == "" {
		return false
	}
	size := 1 + strings.IndexByte("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz", line[0])
	return size > 0 && len(line) == 1+(size+3)/4*5+1
}

func (l *lines) hunk(counts *Counts) {
	header := hunkHeader.FindStringSubmatch(l.text)
	if l.need(header != nil); header == nil {
		return
	}
	before, after := hunkLength(header[1]), hunkLength(header[2])
	for l.next(); l.err == nil && (before > 0 || after > 0); l.take(`\ `) {
		switch {
		case before > 0 && l.take("-"):
			before, counts.Deletions = before-1, counts.Deletions+1
		case after > 0 && l.take("+"):
			after, counts.Insertions = after-1, counts.Insertions+1
		default:
			l.need(before > 0 && after > 0 && l.take(" "))
			before, after = before-1, after-1
		}
	}
}

func hunkLength(digits string) int {
	if length, err := strconv.Atoi(digits); err == nil {
		return length
	}
	return 1
}

// Bundle checks the form of a bundle's header, and the checksum that ends its pack.
func Bundle(bundle io.Reader, size int64) error {
	l := &lines{r: bufio.NewReaderSize(bundle, 64<<10)}
	hash := sha1.New() //nolint:gosec // as above
	for l.next(); l.text != "\n"; l.next() {
		if !bundleLine.MatchString(l.text) {
			return errors.New("it does not start as a bundle does")
		}
		if size -= int64(len(l.text)); l.text == "@object-format=sha256\n" {
			hash = sha256.New()
		}
	}
	if _, err := io.CopyN(hash, l.r, size-1-int64(hash.Size())); err != nil {
		return err
	}
	sum, err := io.ReadAll(io.LimitReader(l.r, 2*sha256.Size))
	if err == nil && !bytes.Equal(sum, hash.Sum(nil)) {
		err = errors.New("its checksum is wrong")
	}
	return err
}

var bundleLine = regexp.MustCompile(`^(# v[23] git bundle\n|@[a-z-]+=|-?[0-9a-f]{40,64} )`)
