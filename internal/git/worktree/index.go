package worktree

import (
	"bytes"
	"crypto/sha1" //nolint:gosec // git's checksum
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"time"
)

// Offsets in version 2 of git's index, as gitformat-index(5) gives them.
const (
	indexHeader = 12
	atMtime     = 8
	atSize      = 36
	atID        = 40
	flagsSize   = 2
)

var errIndex = errors.New("the cached index is not in version 2 of git's format")

// stampIndex puts the times and sizes of files into an index that git made of them,
// so that the first git status reads none of them. Both are sorted by path.
func stampIndex(index []byte, files []entry, isSHA256 bool) error {
	sum := sha1.New() //nolint:gosec // git's checksum
	if isSHA256 {
		sum = sha256.New()
	}
	end, atName := len(index)-sum.Size(), atID+sum.Size()+flagsSize
	if end < indexHeader || string(index[:8]) != "DIRC\x00\x00\x00\x02" {
		return errIndex
	}
	for rest := index[indexHeader:end]; len(files) > 0; {
		name, _, ended := bytes.Cut(rest[min(atName, len(rest)):], []byte{0})
		size := (atName + len(name) + 8) &^ 7
		if !ended || size > len(rest) {
			return errIndex
		}
		if e := &files[0]; string(name) == e.Path { // else it is a submodule
			put := func(at int, value int64) { binary.BigEndian.PutUint32(rest[at:], uint32(value)) } //nolint:gosec // git keeps the low 32 bits
			put(atMtime, e.Stamp.Mtime/int64(time.Second))
			put(atMtime+4, e.Stamp.Mtime%int64(time.Second))
			put(atSize, e.Stamp.Size)
			files = files[1:]
		}
		rest = rest[size:]
	}
	sum.Write(index[:end])
	copy(index[end:], sum.Sum(nil))
	return nil
}
