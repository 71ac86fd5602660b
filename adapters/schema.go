package adapters

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"
)

//go:embed adapter.schema.json
var schemaJSON []byte

var compiledSchema = sync.OnceValue(func() *jsonschema.Schema {
	const url = "urn:paddock:adapter"
	compiler := jsonschema.NewCompiler()
	_ = compiler.AddResource(url, gjson.ParseBytes(schemaJSON).Value()) // or it would not compile
	return compiler.MustCompile(url)
})

// WarmUp does nothing.
//
// Deprecated: There is no need to call it.
func WarmUp() {}

// validate checks the document against the schema.
func (d *document) validate(strict bool) error {
	value := plain(d.root)
	if completeShortForm(value) {
		report := d.warnf
		if strict {
			report = d.failf
		}
		report(at("metadata"), "this is the short form, with metadata.name as the id: add metadata.id, metadata.description and provenance")
	}
	if err := compiledSchema().Validate(value); err != nil {
		invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
		if !ok {
			return err
		}
		d.explain(invalid)
	}
	return d.err()
}

// plain converts an expanded node to the types of encoding/json.
func plain(n *yaml.Node) any {
	switch n.Kind {
	case yaml.MappingNode:
		object := map[string]any{}
		for key, value := range pairs(n) {
			object[key.Value] = plain(value)
		}
		return object
	case yaml.SequenceNode:
		list := make([]any, len(n.Content))
		for i, item := range n.Content {
			list[i] = plain(item)
		}
		return list
	}
	var value any
	err := n.Decode(&value)
	if f, ok := value.(float64); err != nil || ok && (math.IsNaN(f) || math.IsInf(f, 0)) {
		return n.Value // JSON has no such value
	}
	return value
}

// completeShortForm fills in, for the schema's eyes only, what the short form
// leaves out, and reports whether doc is in that form.
func completeShortForm(doc any) bool {
	top, _ := doc.(map[string]any)
	metadata, _ := top["metadata"].(map[string]any)
	name, _ := metadata["name"].(string)
	if _, ok := metadata["id"]; ok || !idPattern.MatchString(name) {
		return false
	}
	metadata["id"] = name
	if _, ok := metadata["description"]; !ok {
		metadata["description"] = "No description."
	}
	if _, ok := top["provenance"]; !ok {
		top["provenance"] = map[string]any{"authored_by": "human", "version": "0.0.0"}
	}
	return true
}

// subschema returns the part of the schema at a URL that ends in a JSON pointer.
func subschema(url string) gjson.Result {
	_, pointer, _ := strings.Cut(url, "#")
	part := gjson.ParseBytes(schemaJSON)
	for _, step := range strings.Split(pointer, "/")[1:] {
		part = part.Get(gjson.Escape(step))
	}
	return part
}

// explain puts a violation into the user's terms. Where the keyword alone does
// not give the fix, the schema has it in errorMessage, which editors show too.
func (d *document) explain(e *jsonschema.ValidationError) {
	if len(d.errs) > maxErrors {
		return
	}
	f, schema := field(e.InstanceLocation), subschema(e.SchemaURL)
	node, _, _ := d.locate(f)
	fix := schema.Get("errorMessage").String()
	switch k := e.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		for _, cause := range e.Causes {
			d.explain(cause)
		}
	case *kind.AdditionalProperties:
		slices.Sort(k.Properties)
		for _, name := range k.Properties {
			if fix != "" {
				d.failf(f.child(name), "%s", fix)
			} else {
				d.failf(f.child(name), "unknown key: %s", Choices(name, texts(schema.Get("properties|@keys"))))
			}
		}
	case *kind.Required:
		for _, name := range k.Missing {
			d.failf(f.child(name), "missing: %s", cmp.Or(fix, "add it. "+description(schema.Get("properties").Get(name))))
		}
	case *kind.Enum:
		d.failf(f, "%s is not allowed: %s", shown(node), Choices(node.Value, texts(schema.Get("enum"))))
	case *kind.Const:
		d.failf(f, "%s is not allowed: write %v", shown(node), k.Want)
	case *kind.Type:
		d.failf(f, "%s", wrongType(node, k.Want))
	case *kind.MinLength:
		d.failf(f, "%s is too short: write %d or more characters", shown(node), k.Want)
	case *kind.MinItems, *kind.MinProperties:
		d.failf(f, "is empty: give it at least one entry")
	case *kind.MaxItems:
		d.failf(f, "has %d items: use at most %d", k.Got, k.Want)
	case *kind.Pattern, *kind.Minimum, *kind.Maximum, *kind.ExclusiveMinimum:
		d.failf(f, "%s is not allowed: %s", shown(node), fix)
	default:
		d.failf(f, "%s", cmp.Or(fix, "not allowed: see docs/reference/adapters.md"))
	}
}

func description(schema gjson.Result) string {
	if text := schema.Get("description"); text.Exists() {
		return text.String()
	}
	return subschema(schema.Get("$ref").String()).Get("description").String()
}

func texts(list gjson.Result) []string {
	var all []string
	for _, item := range list.Array() {
		all = append(all, item.String())
	}
	return all
}

func shown(n *yaml.Node) string {
	switch {
	case n.Kind == yaml.MappingNode:
		return "a mapping"
	case n.Kind == yaml.SequenceNode:
		return "a list"
	case n.Tag == "!!null":
		return "an empty value"
	}
	return fmt.Sprintf("%.60q", n.Value)
}

func wrongType(n *yaml.Node, want []string) string {
	var wanted, fix string
	switch {
	case slices.Contains(want, "string"):
		wanted, fix = "text", "put it in quotes"
		if n.Kind == yaml.MappingNode {
			fix = `put it in quotes, as in "{task.statement}"`
		}
	case slices.Contains(want, "array"):
		wanted, fix = "a list", "write [first, second], with one item for each word"
	case slices.Contains(want, "object"):
		wanted, fix = "a mapping", `write "key: value" lines below it`
	case slices.Contains(want, "boolean"):
		wanted, fix = "true or false", "write one of them, without quotes"
	case slices.Contains(want, "number"):
		wanted, fix = "a number", "write one, without quotes"
	default:
		wanted, fix = "a whole number", "write one, without quotes"
	}
	if n.Tag == "!!null" {
		fix = "give it a value, or remove it"
	}
	return fmt.Sprintf("expected %s, found %s: %s", wanted, shown(n), fix)
}
