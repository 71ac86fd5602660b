package reference

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/paddock-run/paddock/internal/testrig/assert"
)

func writeAdapters(p *page) {
	s := &schema{page: p, root: gjson.Parse(assert.Read(p.t, filepath.Join(root, "adapters/adapter.schema.json"))), paths: map[int]string{}}
	s.heading(1, "Adapter fields")
	s.paragraph(s.describe(s.root) + " paddock reads SwarmKit's `ExecutorAdapter` format unchanged. The fields marked † are paddock's additions, " +
		"and all of them are optional. For completion in an editor, point it at [adapter.schema.json](../../adapters/adapter.schema.json).")
	s.paragraph("Where a field takes text, a number or a boolean is taken as it is written, so `1.10` stays `1.10`. " +
		"A list of arguments, of a knob's values or of paths in the home has at most 1,000 items.")
	s.object("", s.root)

	s.heading(2, "Variables")
	s.paragraph("Arguments, environment variables, `stdin` and `files` can hold these placeholders. Substitution is one pass, so braces in a value " +
		"stay as they are. A placeholder has a dot in its name, so `${HOME}` and JSON are plain text. An unknown variable is an error " +
		"when the adapter loads, and an empty value counts as unset.")
	var rows [][]string
	for name, meaning := range s.root.Get("x-variables").ForEach {
		rows = append(rows, []string{code("{" + name.Str + "}"), markCode(meaning.Str)})
	}
	s.table([]string{"Variable", "Value"}, rows)
}

// schema writes a section for each object of the JSON Schema, under the first path by which it is reached.
type schema struct {
	*page
	root    gjson.Result
	paths   map[int]string // by the object's place in the file
	pending []gjson.Result
}

func (s *schema) resolve(node gjson.Result) gjson.Result {
	if name, ok := strings.CutPrefix(node.Get("$ref").Str, "#/$defs/"); ok {
		return s.root.Get("$defs." + name)
	}
	return node
}

var codeLike = regexp.MustCompile("`[^`]*`" + `|"[^"]*"|\{[^}]*\}|--[a-z-]+|\b[a-z]+(?:[_.][a-z]+)+\b`)

// markCode sets placeholders, flags and the names of fields as code.
func markCode(text string) string {
	return codeLike.ReplaceAllStringFunc(text, func(match string) string { return code(strings.Trim(match, "`")) })
}

func (s *schema) describe(node gjson.Result) string {
	return markCode(cmp.Or(node.Get("description").Str, s.resolve(node).Get("description").Str))
}

func (s *schema) object(path string, object gjson.Result) {
	var rows [][]string
	for key, node := range object.Get("properties").ForEach {
		name, target := code(key.Str), s.resolve(node)
		if node.Get("x-addition").Bool() {
			name += "†"
		}
		byDefault := ""
		if slices.ContainsFunc(object.Get("required").Array(), func(r gjson.Result) bool { return r.Str == key.Str }) {
			byDefault = "required"
		} else if value := target.Get("default"); value.Exists() {
			byDefault = code(cmp.Or(strings.TrimSpace(value.String()), value.Raw))
		}
		rows = append(rows, []string{name, s.typeOf(strings.TrimPrefix(path+"."+key.Str, "."), node), byDefault, s.describe(node)})
	}
	for pattern, node := range object.Get("patternProperties").ForEach {
		suffix := strings.TrimSuffix(pattern.Str[strings.LastIndex(pattern.Str, ")")+1:], "$")
		rows = append(rows, []string{code("NAME" + suffix), s.typeOf(path, node), "", s.describe(node)})
	}
	s.table([]string{"Field", "Type", "Default", "Meaning"}, rows)

	children, shown := s.pending, s.text.String()
	s.pending = nil
	for _, child := range children {
		s.heading(min(2+strings.Count(s.paths[child.Index], ".")/2, 3), code(s.paths[child.Index]))
		if description := s.describe(child); !strings.Contains(shown, description) {
			s.paragraph(description)
		}
		s.object(s.paths[child.Index], child)
	}
}

func (s *schema) typeOf(path string, node gjson.Result) string {
	node = s.resolve(node)
	var choices []string
	for _, value := range append(node.Get("enum").Array(), node.Get("const").Array()...) {
		choices = append(choices, code(value.Str))
	}
	entry := node.Get("patternProperties.*")
	if node.Get("additionalProperties").IsObject() {
		entry = node.Get("additionalProperties")
	}
	switch typ := node.Get("type"); {
	case choices != nil:
		return strings.Join(choices, ", ")
	case node.Get("properties").Exists():
		if s.paths[node.Index] == "" {
			s.paths[node.Index], s.pending = path, append(s.pending, node)
		}
		return "[mapping](#" + anchor(s.paths[node.Index]) + ")"
	case typ.Str == "array":
		return "list of " + s.typeOf(path+"[]", node.Get("items"))
	case entry.Exists():
		return "map of " + s.typeOf(path+".NAME", entry)
	case typ.Str == "object":
		return "mapping"
	case typ.Str == "boolean", typ.Str == "integer", typ.Str == "number":
		return typ.Str
	}
	if examples := node.Get("examples").Array(); len(examples) > 0 {
		for _, example := range examples {
			choices = append(choices, code(example.String()))
		}
		return "text, such as " + strings.Join(choices, ", ")
	}
	return "text"
}
