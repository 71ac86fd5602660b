package interpret

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/paddock-run/paddock/engine/event"
)

// Write takes stdout, split anywhere. It never fails.
func (in *Interpreter) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		piece, ended := bytes.CutSuffix(piece, []byte("\n"))
		if in.lineSize += int64(len(piece)); in.lineSize > maxLine {
			in.line.Reset()
		} else {
			in.line.Write(piece)
		}
		if ended {
			in.endLine()
		}
	}
	return len(p), nil
}

// ReadFrom is Write for all of r.
func (in *Interpreter) ReadFrom(r io.Reader) (n int64, err error) {
	return io.Copy(struct{ io.Writer }{in}, r) // hides this method, which Copy would call
}

// Close reads a last line that has no newline. It never fails, and may be called again.
func (in *Interpreter) Close() error {
	in.endLine()
	return nil
}

func (in *Interpreter) endLine() {
	text, size := cleanLine(in.line.String()), in.lineSize
	in.line.Reset()
	in.lineSize = 0
	if in.notes != nil {
		in.notes.line++
	}
	if size > maxLine {
		in.warn("dropped a line of %d bytes from the harness; the limit is %d MiB", size, maxLine>>20)
		return
	}
	if strings.TrimSpace(text) == "" {
		return
	}
	if in.program.retainRaw {
		in.emit(&event.Raw{Line: text})
	}
	line, err := parseObject(text)
	if err == nil {
		in.apply(in.program.stream, line)
	} else if in.notes != nil {
		in.notes.notJSON.add(in.notes.line, text)
	}
	if errors.Is(err, errTooDeep) {
		in.warn("dropped a line of %d bytes from the harness: %v", size, err)
	}
}

var (
	errNotObject = errors.New("it is not a JSON object")
	errTooDeep   = fmt.Errorf("it nests more than %d levels deep", maxDepth)
)

func cleanLine(text string) string {
	if !utf8.ValidString(text) {
		text = strings.ToValidUTF8(text, "\ufffd")
	}
	return strings.TrimSuffix(strings.TrimPrefix(text, "\ufeff"), "\r")
}

func parseObject(text string) (gjson.Result, error) {
	value := gjson.Parse(text)
	switch {
	case value.IsObject() && tooDeep(text):
		return value, errTooDeep
	case !value.IsObject() || !gjson.Valid(text):
		return value, errNotObject
	}
	return value, nil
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
