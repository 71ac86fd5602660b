package broker

import (
	"bytes"
	"strings"
)

const (
	maxWordBytes = 200
	maxPathDepth = 8
)

// scanner finds the short values in JSON of any size, as it comes and in constant memory.
// A decoder would hold a whole value, and a reply can repeat all that the harness sent.
//
// It looks only into objects, and into an array at the top, which is a list of replies.
type scanner struct {
	found func(path, value string, quoted bool)

	keys    []string // of the open objects, each at its current field
	skipped int      // open arrays and objects that are not looked into
	atValue bool     // after a colon

	word              []byte // cut at one byte over the limit
	inString, escaped bool
}

func (s *scanner) reset() { *s = scanner{found: s.found, keys: s.keys[:0], word: s.word[:0]} }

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
	if len(s.word) > 0 {
		s.endWord(false)
	}
	switch c {
	case '"':
		s.inString = true
	case '{', '[':
		if s.skipped > 0 || len(s.keys) == maxPathDepth || c == '[' && len(s.keys) > 0 {
			s.skipped++
		} else if c == '{' {
			s.keys, s.atValue = append(s.keys, ""), false
		}
	case '}', ']':
		if s.skipped > 0 {
			s.skipped--
		} else if len(s.keys) > 0 {
			s.keys = s.keys[:len(s.keys)-1]
		}
	case ':', ',':
		s.atValue = c == ':'
	}
}

func (s *scanner) keep(c byte) {
	if len(s.word) <= maxWordBytes {
		s.word = append(s.word, c)
	}
}

func (s *scanner) endWord(quoted bool) {
	word := s.word
	s.word = s.word[:0]
	switch {
	case s.skipped > 0 || len(s.keys) == 0:
	case !s.atValue:
		// A dot in a name must not pass for a step of a path.
		s.keys[len(s.keys)-1] = string(bytes.ReplaceAll(word, []byte("."), []byte{0}))
	case len(word) <= maxWordBytes:
		s.found(strings.Join(s.keys, "."), string(word), quoted)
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
