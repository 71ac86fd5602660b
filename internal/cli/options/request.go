package options

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/paddock-run/paddock/engine/request"
)

const (
	maxRequestBytes = 64 << 20
	// maxCheckedDepth covers every field of a request. Only an output schema can go deeper.
	maxCheckedDepth = 8
)

// ReadRequest reads a whole request from a JSON file or, for "-", the start of stdin. It returns what is left of stdin, for answers.
func ReadRequest(name string) (req request.Request, rest io.Reader, err error) {
	file := os.Stdin
	if name != "-" {
		if file, err = os.Open(name); err != nil {
			return req, nil, err
		}
		defer file.Close()
	}
	source := bufio.NewReader(file)
	if first, _, _ := source.ReadRune(); first != '\uFEFF' {
		_ = source.UnreadRune()
	}
	limited := &io.LimitedReader{R: source, N: maxRequestBytes}
	values := json.NewDecoder(limited)
	var text json.RawMessage
	switch err = values.Decode(&text); {
	case err != nil && limited.N == 0:
		err = fmt.Errorf("it is over %d MiB: put the bulk in an input", maxRequestBytes>>20)
	case errors.Is(err, io.EOF):
		err = errors.New("it is empty")
	case err != nil:
		err = describeSyntax(err, values.Buffered())
	case name != "-" && values.More():
		err = errors.New("it holds more than one request: run each by itself")
	default:
		err = decodeRequest(text, &req)
	}
	if err != nil {
		return req, nil, fmt.Errorf("--request %s: %w", name, err)
	}
	if name != "-" {
		return req, os.Stdin, nil
	}
	return req, io.MultiReader(values.Buffered(), source), nil
}

// describeSyntax adds the line to a decoder's error. read is all that the decoder has read.
func describeSyntax(err error, read io.Reader) error {
	text, _ := io.ReadAll(read)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		text = text[:min(int64(len(text)), syntax.Offset)]
	}
	return fmt.Errorf("it is not JSON in UTF-8: line %d: %w", 1+bytes.Count(bytes.TrimRight(text, "\n"), []byte("\n")), err)
}

// checkRepeats refuses a key that is set twice, where the decoder would keep the last value.
// The decoder ignores the case of the request's own fields, so this does too.
func checkRepeats(value gjson.Result, depth int) (err error) {
	seen := map[string]bool{}
	value.ForEach(func(key, child gjson.Result) bool {
		name := key.Str
		if depth == 0 {
			name = strings.ToLower(name)
		}
		if value.IsObject() && seen[name] {
			err = fmt.Errorf("%q is set twice: remove one", key.Str)
		} else if child.Type == gjson.JSON && depth < maxCheckedDepth {
			err = checkRepeats(child, depth+1)
		}
		seen[name] = true
		return err == nil
	})
	return err
}

func decodeRequest(text []byte, req *request.Request) error {
	if !utf8.Valid(text) {
		return errNotUTF8
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(req)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s: found a JSON %s: write %s", cmp.Or(wrong.Field, "the request"), wrong.Value, jsonKind(wrong.Type))
	} else if err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "json: "))
	}
	return checkRepeats(gjson.ParseBytes(text), 0)
}

// jsonKind names a type for someone who writes no Go.
func jsonKind(t reflect.Type) string {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[request.Duration]():
		return `a string with a unit, such as "90s"`
	case kind == reflect.String:
		return "a string in double quotes"
	case kind == reflect.Bool:
		return "true or false"
	case kind == reflect.Slice:
		return "a list"
	case kind == reflect.Struct, kind == reflect.Map:
		return "an object"
	case kind == reflect.Float64:
		return "a number"
	}
	return "a whole number"
}
