package adapters

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Limits on a file. All but the first count what aliases stand for.
const (
	maxFileBytes = 1 << 20
	maxTextBytes = 4 << 20
	maxValues    = 50_000
	maxDepth     = 64
	maxErrors    = 20
)

// A field is the path to a value: mapping keys, and list indices in decimal.
type field []string

func at(dotted string) field { return strings.Split(dotted, ".") }

func (f field) child(names ...string) field { return slices.Concat(f, names) }

func (f field) index(i int) field { return f.child(strconv.Itoa(i)) }

// A document is a YAML file with its aliases expanded, and what is wrong with it.
type document struct {
	file     string
	root     *yaml.Node
	errs     []*Error
	warnings []string

	values, textBytes int
}

// ParseYAML returns an untrusted file's only document, with aliases expanded within bounds, or nil if it has none.
// keep ends the advice that a file with several gets.
func ParseYAML(file string, source []byte, keep string) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(source))
	var root *yaml.Node
	for {
		var next yaml.Node
		if err := decoder.Decode(&next); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, syntaxError(file, source, err)
		}
		if len(next.Content) == 0 || next.Content[0].ShortTag() == "!!null" {
			continue // a stray "---"
		}
		if root != nil {
			return nil, &Error{File: file, Line: next.Line, Message: "a second YAML document starts here: keep " + keep}
		}
		root = next.Content[0]
	}
	if root == nil {
		return nil, nil
	}
	return (&document{file: file}).expand(root, "", 0)
}

var syntaxPrefix = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

func syntaxError(file string, source []byte, err error) error {
	e := &Error{File: file}
	cause := err.Error()
	if m := syntaxPrefix.FindStringSubmatch(cause); m != nil {
		e.Line, _ = strconv.Atoi(m[1]) // 0 if the parser gives none
		cause = cause[len(m[0]):]
	}
	e.Message = "not valid YAML (" + cause + `): check the indentation, and quote text that has ": ", brackets or a leading symbol`
	// The parser may blame a line next to the cause, and does not always name it.
	for i, line := range strings.Split(string(source), "\n") {
		here, above, below := i+1 == e.Line, i+2 == e.Line, i == e.Line
		switch {
		case (here || below) && strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
			e.Message = "this line is indented with a tab, which YAML forbids: use spaces"
		case (here || below) && strings.HasPrefix(line, "```"):
			e.Message = "this line is a Markdown fence: keep only what is between the fences"
		case (here || above) && strings.Contains(line, ":\u00a0"):
			e.Message = "a no-break space follows the colon, as in text from a web page: type a plain space"
		default:
			continue
		}
		e.Line = i + 1
		break
	}
	return e
}

// expand copies n without aliases and merge keys, so that the schema and the
// decoder see the same plain tree. name is n's field, for errors.
func (d *document) expand(n *yaml.Node, name string, depth int) (*yaml.Node, error) {
	d.values++
	d.textBytes += len(n.Value) + len(name)
	switch {
	case depth > maxDepth:
		return nil, d.errorAt(n, "", "values nest more than %d deep: flatten them, and let no alias refer to itself", maxDepth)
	case d.values > maxValues || d.textBytes > maxTextBytes:
		return nil, d.errorAt(n, "", "with its aliases expanded the file has more than %d values or %d MiB of text: use fewer", maxValues, maxTextBytes>>20)
	case n.Kind == yaml.AliasNode:
		return d.expand(n.Alias, name, depth+1)
	}
	out := &yaml.Node{Kind: n.Kind, Tag: n.ShortTag(), Value: n.Value, Line: n.Line, Column: n.Column}
	switch out.Tag {
	case "!!timestamp", "!!merge":
		out.Tag = "!!str"
	case "!!map", "!!seq", "!!str", "!!int", "!!float", "!!bool", "!!null":
	default:
		return nil, d.errorAt(n, name, "the YAML tag %s is not supported: write the plain value, quoted if it starts with !", out.Tag)
	}
	if n.Kind == yaml.MappingNode {
		return out, d.expandMapping(out, n, name, depth)
	}
	for i, item := range n.Content {
		item, err := d.expand(item, fmt.Sprintf("%s[%d]", name, i), depth+1)
		if err != nil {
			return nil, err
		}
		out.Content = append(out.Content, item)
	}
	return out, nil
}

func (d *document) expandMapping(out, n *yaml.Node, name string, depth int) error {
	seen := map[string]int{}
	var merged []*yaml.Node
	for written, value := range pairs(n) {
		key, err := d.expand(written, name, depth+1)
		if err != nil {
			return err
		}
		if key.Kind != yaml.ScalarNode {
			return d.errorAt(written, name, "a key must be text: quote a value that starts with { or [")
		}
		key.Tag = "!!str"
		child := joinField(name, key.Value)
		if first, ok := seen[key.Value]; ok {
			return d.errorAt(written, child, "duplicate key, first set on line %d: remove one of them", first)
		}
		seen[key.Value] = written.Line
		if value, err = d.expand(value, child, depth+1); err != nil {
			return err
		}
		switch {
		case written.ShortTag() != "!!merge":
			out.Content = append(out.Content, key, value)
		case value.Kind == yaml.SequenceNode:
			merged = value.Content
		default:
			merged = []*yaml.Node{value}
		}
	}
	for _, from := range merged {
		if from.Kind != yaml.MappingNode {
			return d.errorAt(from, name, "<< merges only mappings: give it an alias of one")
		}
		for key, value := range pairs(from) {
			if _, ok := seen[key.Value]; !ok {
				seen[key.Value] = key.Line
				out.Content = append(out.Content, key, value)
			}
		}
	}
	return nil
}

// pairs yields a mapping's keys and values, and nothing for any other node.
func pairs(n *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		for i := 0; n.Kind == yaml.MappingNode && i+1 < len(n.Content); i += 2 {
			if !yield(n.Content[i], n.Content[i+1]) {
				return
			}
		}
	}
}

func joinField(name, key string) string {
	if name == "" {
		return key
	}
	return name + "." + key
}

// locate returns f's value (an empty node if absent), its name, and its line or else
// that of its nearest ancestor.
func (d *document) locate(f field) (n *yaml.Node, name string, line int) {
	n, line = d.root, d.root.Line
	for _, step := range f {
		parent := n
		n = &yaml.Node{}
		if i, err := strconv.Atoi(step); err == nil && parent.Kind == yaml.SequenceNode {
			name += "[" + step + "]"
			if i >= 0 && i < len(parent.Content) {
				n, line = parent.Content[i], parent.Content[i].Line
			}
			continue
		}
		name = joinField(name, step)
		for key, value := range pairs(parent) {
			if key.Value == step {
				n, line = value, key.Line
			}
		}
	}
	return n, name, line
}

func (d *document) errorAt(n *yaml.Node, name, format string, args ...any) *Error {
	return &Error{File: d.file, Line: n.Line, Field: name, Message: fmt.Sprintf(format, args...)}
}

func (d *document) describe(f field, format string, args ...any) *Error {
	_, name, line := d.locate(f)
	return &Error{File: d.file, Line: line, Field: name, Message: fmt.Sprintf(format, args...)}
}

func (d *document) failf(f field, format string, args ...any) {
	if len(d.errs) <= maxErrors {
		d.errs = append(d.errs, d.describe(f, format, args...))
	}
}

func (d *document) warnf(f field, format string, args ...any) {
	d.warnings = append(d.warnings, d.describe(f, format, args...).Error())
}

// err joins the mistakes found so far, or returns nil.
func (d *document) err() error {
	slices.SortFunc(d.errs, func(a, b *Error) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Field, b.Field), cmp.Compare(a.Message, b.Message))
	})
	var errs []error
	for _, e := range slices.CompactFunc(slices.Clone(d.errs), func(a, b *Error) bool { return *a == *b }) {
		errs = append(errs, e)
	}
	if len(errs) > maxErrors {
		errs[maxErrors] = &Error{File: d.file, Message: "there are more mistakes: fix these first"}
	}
	return errors.Join(errs...)
}
