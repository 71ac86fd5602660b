package broker

import (
	"bytes"
	"strings"
)

const (
	maxWordBytes = 200
	maxPathDepth = 8
)

// scanner finds the values in JSON of any size, as it comes and in constant memory.
// A decoder would hold a whole value, and a reply can repeat all that the harness sent.
//
// An array adds nothing to a path: each of its items is at the array's own.
type scanner struct {
	found func(path string, value word)
	ended func(path string) // an object

	keys    []string          // of the open objects, each at its current field
	arrays  [maxPathDepth]int // how many are open in that field
	skipped int               // open objects that are too deep to look into
	atValue bool              // after a colon

	word              []byte // cut at the limit
	size              int
	inString, escaped bool
}

// word is a string, a number, true, false or null, as it is written.
type word struct {
	text   string // empty if it is over maxWordBytes
	size   int
	quoted bool
}

func (s *scanner) reset() {
	*s = scanner{found: s.found, ended: s.ended, keys: s.keys[:0], word: s.word[:0]}
}

func (s *scanner) scan(c byte) {
	if s.inString {
		if c == '"' && !s.escaped {
			s.inString = false
			s.endWord(true)
			return
		}
		s.escaped = c == '\\' && !s.escaped
		s.keep(c)
		return
	}
	if strings.IndexByte("\"{}[]:, \t\r\n", c) < 0 {
		s.keep(c)
		return
	}
	if s.size > 0 {
		s.endWord(false)
	}
	switch last := len(s.keys) - 1; {
	case c == '"':
		s.inString = true
	case c == '{' && len(s.keys) == maxPathDepth:
		s.skipped++
	case c == '{':
		s.keys, s.arrays[last+1], s.atValue = append(s.keys, ""), 0, false
	case c == '}' && s.skipped > 0:
		s.skipped--
	case s.skipped > 0 || last < 0:
	case c == '}':
		s.keys = s.keys[:last]
		s.ended(strings.Join(s.keys, "."))
	case c == '[':
		s.arrays[last]++
	case c == ']':
		s.arrays[last]--
	case c == ':' || c == ',':
		s.atValue = c == ':'
	}
}

func (s *scanner) keep(c byte) {
	if s.size++; s.size <= maxWordBytes {
		s.word = append(s.word, c)
	}
}

func (s *scanner) endWord(quoted bool) {
	text, size, last := s.word, s.size, len(s.keys)-1
	if s.word, s.size = s.word[:0], 0; size > maxWordBytes {
		text = nil
	}
	switch {
	case s.skipped > 0 || last < 0:
	case s.atValue || s.arrays[last] > 0:
		s.found(strings.Join(s.keys, "."), word{string(text), size, quoted})
	default:
		// A dot in a name must not pass for a step of a path.
		s.keys[last] = string(bytes.ReplaceAll(text, []byte("."), []byte{0}))
	}
}

// frames gives a scanner the JSON of a reply, which is plain or in server-sent events.
// The first byte tells which, since servers mislabel their streams.
type frames struct {
	scanner
	begun, events bool
	column        int  // in the line
	otherField    bool // the line is not data
	afterCR       bool
}

func (f *frames) feed(c byte) {
	const data = "data:"
	if !f.begun {
		if strings.IndexByte(" \t\r\n\xef\xbb\xbf", c) >= 0 {
			return
		}
		f.begun, f.events = true, c != '{' && c != '['
	}
	switch {
	case !f.events:
		f.scan(c)
	case c == '\n' && f.afterCR:
	case c == '\n' || c == '\r':
		if f.scan('\n'); f.column == 0 {
			f.reset() // a broken event does not spoil the next
		}
		f.column, f.otherField = 0, false
	case f.column < len(data):
		f.otherField = f.otherField || c != data[f.column]
		f.column++
	case !f.otherField:
		f.scan(c)
	}
	f.afterCR = c == '\r'
}
