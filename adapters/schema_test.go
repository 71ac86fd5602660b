package adapters

import (
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// Each key of the schema has a Go field and the reverse, with a description.
func TestSchemaAndTypesAgree(t *testing.T) {
	var walk func(name string, typ reflect.Type, schema gjson.Result)
	walk = func(name string, typ reflect.Type, schema gjson.Result) {
		if ref := schema.Get("$ref"); ref.Exists() {
			schema = subschema(ref.String())
		}
		switch typ.Kind() {
		case reflect.Pointer:
			walk(name, typ.Elem(), schema)
		case reflect.Slice:
			expect(t, name, schema.Get("type").String(), "array")
			walk(name+"[]", typ.Elem(), schema.Get("items"))
		case reflect.Map:
			expect(t, name, schema.Get("type").String(), "object")
			for _, value := range append(schema.Get("properties|@values").Array(), schema.Get("patternProperties|@values").Array()...) {
				walk(name+".*", typ.Elem(), value)
			}
		case reflect.Struct:
			expect(t, name+" is closed", schema.Get("additionalProperties").Raw, "false")
			var keys []string
			for f := range typ.Fields() {
				key, _, _ := strings.Cut(f.Tag.Get("yaml"), ",")
				if key == "" || key == "-" {
					continue // the tables, or not written in the file
				}
				keys = append(keys, key)
				property := schema.Get("properties").Get(key)
				if description(property) == "" {
					t.Errorf("%s.%s has no description", name, key)
				}
				walk(name+"."+key, f.Type, property)
			}
			expect(t, name, slices.Sorted(slices.Values(texts(schema.Get("properties|@keys")))), slices.Sorted(slices.Values(keys)))
		}
	}
	walk("", reflect.TypeFor[file](), gjson.ParseBytes(schemaJSON))
}

func TestTheSchemaDescribesEveryVariable(t *testing.T) {
	known := slices.AppendSeq([]string{configPrefix + "NAME", varRequestID, varAnswer}, maps.Keys(Inputs{}.variables()))
	described := texts(gjson.GetBytes(schemaJSON, "x-variables|@keys"))
	expect(t, "x-variables", slices.Sorted(slices.Values(described)), slices.Sorted(slices.Values(known)))
}

func TestAnyNameMayBeATable(t *testing.T) {
	for _, name := range []string{"_map", "a_map", "even_map", "avent_map", "evens_map", "events_map", "my_event_map"} {
		expect(t, name, mustParse(t, small+"  "+name+": {a: b}\n").Spec.Tables[name]["a"], "b")
	}
}

func TestManualExampleLoads(t *testing.T) {
	manual, err := os.ReadFile("../docs/reference/adapter-rules.md")
	check(t, err)
	_, example, _ := strings.Cut(string(manual), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	expect(t, "warnings", mustParse(t, example).Warnings, []string(nil))
}
