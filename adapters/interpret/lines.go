package interpret

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// splitter finds the lines of a stream. One above maxLine is passed on as its size alone.
type splitter struct {
	partial []byte // the line so far
	size    int64  // its size, counted on after it is dropped
}

func (s *splitter) split(p []byte, each func(line []byte, size int64)) {
	for len(p) > 0 {
		piece, rest, ended := bytes.Cut(p, []byte("\n"))
		p = rest
		s.size += int64(len(piece))
		switch {
		case s.size > maxLine:
			s.partial = nil
		case ended && len(s.partial) == 0:
			each(piece, s.size)
			s.size = 0
			continue
		default:
			s.partial = append(s.partial, piece...)
		}
		if ended {
			s.flush(each)
		}
	}
}

func (s *splitter) flush(each func(line []byte, size int64)) {
	each(s.partial, s.size)
	s.size, s.partial = 0, s.partial[:0]
	if cap(s.partial) > keptBuffer {
		s.partial = nil
	}
}

// parsed is a line, ready for the rules.
type parsed struct {
	node
	text string
	err  error // why no rule can read it
}

var (
	errNotObject = errors.New("it is not a JSON object")
	errTooDeep   = fmt.Errorf("it nests more than %d levels deep", maxDepth)
)

func (l *parsed) parse(p *Program, data []byte) {
	data = bytes.TrimSuffix(bytes.TrimPrefix(data, []byte("\ufeff")), []byte("\r"))
	if !utf8.Valid(data) {
		data = bytes.ToValidUTF8(data, []byte("\ufffd"))
	}
	l.text, l.err = string(data), nil
	switch value := gjson.Parse(l.text); {
	case !value.IsObject():
		l.err = errNotObject
	case tooDeep(l.text):
		l.err = errTooDeep
	case !gjson.Valid(l.text):
		l.err = errNotObject
	default:
		l.fill(p, value)
	}
}

func (l *parsed) forget() {
	l.text = ""
	l.node.forget()
}

func tooDeep(doc string) bool {
	if len(doc) <= maxDepth || strings.Count(doc, "{")+strings.Count(doc, "[") <= maxDepth {
		return false
	}
	depth, quoted := 0, false
	for i := 0; i < len(doc) && depth <= maxDepth; i++ {
		switch c := doc[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
	return depth > maxDepth
}
