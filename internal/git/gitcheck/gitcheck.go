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

// maxLine is more than any line of a header takes. No check needs the rest of a longer line.
const maxLine = 64 << 10

// readLine returns an empty line at the end.
func readLine(r *bufio.Reader) (string, error) {
	start, err := r.ReadSlice('\n')
	line := string(start)
	for errors.Is(err, bufio.ErrBufferFull) {
		_, err = r.ReadSlice('\n')
	}
	if !errors.Is(err, io.EOF) {
		return line, err
	} else if line != "" {
		return "", errCut
	}
	return "", nil
}

// An outline is one file's part of a patch, in which one line stands for all its hunks or for a run of base85.
const (
	hunks, base85 = "<hunks>\n", "<base85>\n"

	modes     = `(old mode .*\nnew mode .*\n)`
	rename    = `rename from .*\nrename to .*\n`
	addOrDrop = `(new|deleted) file mode .*\n`
	emptyBlob = `(e69de29bb2d1d6434b8b29ae775ad8c2e48c5391|473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813)`
	text      = `--- .*\n\+\+\+ .*\n` + hunks
	binary    = `GIT binary patch\n((literal|delta) .*\n` + base85 + `\n){2}` // forward and reverse
)

var (
	wholeOutline = regexp.MustCompile(`^diff --git .*\n(` + strings.Join([]string{
		modes,
		modes + `?similarity index 100%\n` + rename,
		addOrDrop + `index (0+\.\.` + emptyBlob + `|` + emptyBlob + `\.\.0+)\n`,
		`(` + addOrDrop + `|` + modes + `?(similarity index .*\n` + rename + `)?)index .*\n(` + text + `|` + binary + `)`,
	}, "|") + `)$`)
	hunkHeader = regexp.MustCompile(`^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@`)
)

// Patch reads what `git diff-tree --patch --binary --full-index` wrote. A patch that is cut between
// two files or two hunks is well formed, so compare the counts with those that it should have.
func Patch(patch io.Reader) (counts Counts, err error) {
	r, outline := bufio.NewReaderSize(patch, maxLine), ""
	var before, after int // the lines that the hunk has yet to give
	for number := 1; ; number++ {
		line, err := readLine(r)
		starts := func(prefix string) bool { return strings.HasPrefix(line, prefix) }
		switch {
		case err != nil:
			return counts, err
		case starts(`\ `) && strings.HasSuffix(outline, hunks): // a note that a line has no newline
		case starts("-") && before > 0:
			before, counts.Deletions = before-1, counts.Deletions+1
		case starts("+") && after > 0:
			after, counts.Insertions = after-1, counts.Insertions+1
		case starts(" ") && before > 0 && after > 0:
			before, after = before-1, after-1
		case before > 0 || after > 0, len(outline) > 4*maxLine,
			(line == "" || starts("diff --git ")) && outline != "" && !wholeOutline.MatchString(outline):
			return counts, fmt.Errorf("it is cut short or overwritten before line %d", number)
		case line == "":
			return counts, nil
		case starts("diff --git ") && strings.HasPrefix(outline, line):
			counts.Retyped, outline = true, line
		case starts("diff --git "):
			counts.Files, outline = counts.Files+1, line
		case starts("rename to "):
			counts.Files, outline = counts.Files+1, outline+line
		case hunkHeader.MatchString(line):
			lengths := hunkHeader.FindStringSubmatch(line)
			before, after = hunkLength(lengths[1]), hunkLength(lengths[2])
			outline = strings.TrimSuffix(outline, hunks) + hunks
		case isBase85(line):
			outline = strings.TrimSuffix(outline, base85) + base85
		default:
			outline += line
		}
	}
}

// isBase85 goes by the length, which a line's first letter gives. Unlike a header, it has no space.
func isBase85(line string) bool {
	size := 1 + strings.IndexByte("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz", line[0])
	return size > 0 && len(line) == 1+(size+3)/4*5+1 && !strings.Contains(line, " ")
}

func hunkLength(digits string) int {
	if length, err := strconv.Atoi(digits); err == nil {
		return length
	}
	return 1
}

// Bundle checks the form of a bundle's header, and the checksum that ends its pack.
func Bundle(bundle io.Reader, size int64) error {
	r, hash := bufio.NewReaderSize(bundle, maxLine), sha1.New() //nolint:gosec // as above
	for line, _ := readLine(r); line != "\n"; line, _ = readLine(r) {
		if !bundleLine.MatchString(line) {
			return errors.New("it does not start as a bundle does")
		}
		if size -= int64(len(line)); line == "@object-format=sha256\n" {
			hash = sha256.New()
		}
	}
	if _, err := io.CopyN(hash, r, size-1-int64(hash.Size())); err != nil {
		return err
	}
	sum, err := io.ReadAll(io.LimitReader(r, 2*sha256.Size))
	if err == nil && !bytes.Equal(sum, hash.Sum(nil)) {
		err = errors.New("its checksum is wrong")
	}
	return err
}

var bundleLine = regexp.MustCompile(`^(# v[23] git bundle\n|@[a-z-]+=|-?[0-9a-f]{40,64} )`)
