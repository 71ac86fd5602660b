// Package gitindex copies the entries of a git index, and none of its extensions, which hold
// paths of the host and name objects and files that the copy will not have. No git command sets an entry's time.
package gitindex

import (
	"context"
	"crypto/sha1" //nolint:gosec // git's checksum
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/paddock-run/paddock/internal/git/gitcmd"
)

// The flags that git stores, as it holds them in memory.
const (
	stageMask    = 0x3000
	extended     = 0x4000
	assumeValid  = 0x8000
	intentToAdd  = 1 << 29
	skipWorktree = 1 << 30
)

// An Entry is one stage of one path.
type Entry struct {
	gitcmd.Version
	Path         string
	Ctime, Mtime time.Time // of the file, when it last matched
	Size         uint32
	flags        uint32
}

// IsSkipped reports whether git leaves the file alone, as outside a sparse checkout.
func (e Entry) IsSkipped() bool { return e.flags&skipWorktree != 0 }

// Read lists g's index in order. Git expands one that is split or sparse.
func Read(ctx context.Context, g gitcmd.Series) (entries []Entry) {
	for rest := g.Run(ctx, "ls-files", "--stage", "--debug", "-z"); rest != ""; {
		var e Entry
		if e, rest = parse(rest); e.Path == "" {
			g.Fail(errors.New("this version of git lists it in an unknown form"))
			return nil
		}
		entries = append(entries, e)
	}
	return entries
}

// parse reads the first entry of a listing: a record, and five lines of names and numbers. It has no path if it is unclear.
func parse(listing string) (e Entry, rest string) {
	record, rest, _ := strings.Cut(listing, "\x00")
	meta, name, _ := strings.Cut(record, "\t")
	head, lines := strings.Fields(meta), strings.SplitN(rest, "\n", 6)
	if len(head) != 3 || len(lines) != 6 {
		return Entry{}, ""
	}
	words := strings.FieldsFunc(rest[:len(rest)-len(lines[5])], func(r rune) bool { return r == ':' || r <= ' ' })
	if len(words) != 18 || words[0] != "ctime" || words[3] != "mtime" || words[14] != "size" || words[16] != "flags" {
		return Entry{}, ""
	}
	number := func(i, base int) uint32 {
		n, _ := strconv.ParseUint(words[i], base, 32) // git prints 32 bits
		return uint32(n)
	}
	at := func(i int) time.Time { return time.Unix(int64(number(i, 10)), int64(number(i+1, 10))) }
	return Entry{gitcmd.Version{Mode: head[0], ID: head[1]}, name, at(1), at(4), number(15, 10), number(17, 16)}, lines[5]
}

// Encode returns an index file as gitformat-index(5) describes it. It has no device, inode or owner, so it is for core.checkStat=minimal.
//
//nolint:gosec // git keeps the low bits of each number
func Encode(entries []Entry, isSHA256 bool) []byte {
	const versionAt, maxNameLength = 7, 0xfff
	order := binary.BigEndian
	file := order.AppendUint32([]byte("DIRC\x00\x00\x00\x02"), uint32(len(entries)))
	for _, e := range entries {
		start := len(file)
		mode, _ := strconv.ParseUint(e.Mode, 8, 32) // both are as git printed them
		id, _ := hex.DecodeString(e.ID)
		for _, field := range []int64{e.Ctime.Unix(), int64(e.Ctime.Nanosecond()), e.Mtime.Unix(), int64(e.Mtime.Nanosecond()), 0, 0, int64(mode), 0, 0, int64(e.Size)} {
			file = order.AppendUint32(file, uint32(field))
		}
		file = append(file, id...)
		flags := uint16(e.flags&(stageMask|assumeValid)) | uint16(min(len(e.Path), maxNameLength))
		if more := uint16(e.flags & (intentToAdd | skipWorktree) >> 16); more != 0 {
			file[versionAt] = 3
			file = order.AppendUint16(order.AppendUint16(file, flags|extended), more)
		} else {
			file = order.AppendUint16(file, flags)
		}
		file = append(file, e.Path...)
		file = append(file, make([]byte, 8-(len(file)-start)%8)...)
	}
	sum := sha1.New()
	if isSHA256 {
		sum = sha256.New()
	}
	sum.Write(file)
	return sum.Sum(file)
}
