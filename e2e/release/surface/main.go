// Command surface prints, a line each, the names that callers depend on and apidiff cannot see:
// commands and flags, the proto's wire format, JSON fields and adapter fields.
//
//	surface PADDOCK ADAPTER_SCHEMA
//
// scripts/test-release builds it in the released tree as well, so it may use only what that tree exports.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/request"
	paddockpb "github.com/paddock-run/paddock/plugin/proto"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: surface PADDOCK ADAPTER_SCHEMA")
	}
	printCommand(os.Args[1])
	printProto(paddockpb.File_paddock_proto)
	for _, value := range []any{request.Request{}, request.DryRun{}, request.AdapterInfo{}, request.RunInfo{}, request.Check{}, request.Answer{}} {
		printJSON(reflect.TypeOf(value).Name(), reflect.TypeOf(value))
	}
	for _, name := range strings.Fields(eventTypes) {
		var e event.Event
		must(json.Unmarshal(fmt.Appendf(nil, `{"type":%q}`, name), &e))
		printJSON(name, reflect.TypeOf(e.Body))
	}
	text, err := os.ReadFile(os.Args[2])
	must(err)
	schema := gjson.ParseBytes(text)
	printSchema("", schema, schema)
}

const eventTypes = `progress started session message tool_call artifact usage approval_requested approval_response
	input_requested input_response egress warning raw result`

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

var (
	commandList = regexp.MustCompile(`(?m)^.*Commands:\n((?:  .*\n)+)`)
	flagLine    = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)( \S)?`)
)

func printCommand(program string, words ...string) {
	help, err := exec.Command(program, append(words, "--help")...).Output()
	must(err)
	name := strings.Join(append([]string{"paddock"}, words...), " ")
	fmt.Println("command", name)
	for _, flag := range flagLine.FindAllStringSubmatch(string(help), -1) {
		fmt.Printf("flag %s %s takes_value=%t\n", name, flag[2], flag[3] != "")
		if flag[1] != "" {
			fmt.Printf("flag %s %s means %s\n", name, flag[1], flag[2])
		}
	}
	for _, list := range commandList.FindAllStringSubmatch(string(help), -1) {
		for line := range strings.Lines(list[1]) {
			printCommand(program, append(words, strings.Fields(line)[0])...)
		}
	}
}

func printProto(file protoreflect.FileDescriptor) {
	for i := range file.Services().Len() {
		methods := file.Services().Get(i).Methods()
		for j := range methods.Len() {
			m := methods.Get(j)
			fmt.Printf("rpc %s(%s stream=%t) %s stream=%t\n", m.FullName(), m.Input().Name(), m.IsStreamingClient(), m.Output().Name(), m.IsStreamingServer())
		}
	}
	printMessages(file.Messages())
}

func printMessages(messages protoreflect.MessageDescriptors) {
	for i := range messages.Len() {
		fields := messages.Get(i).Fields()
		for j := range fields.Len() {
			f := fields.Get(j)
			kind := f.Kind().String()
			if f.Message() != nil {
				kind = string(f.Message().Name())
			}
			fmt.Printf("field %s = %d %s %s oneof=%t\n", f.FullName(), f.Number(), f.Cardinality(), kind, f.ContainingOneof() != nil)
		}
		printMessages(messages.Get(i).Messages())
	}
}

// printJSON gives each field's whole tag, since a reader may count on a field that is never omitted.
func printJSON(path string, t reflect.Type) {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		printJSON(path, t.Elem())
	case reflect.Struct:
		for _, field := range reflect.VisibleFields(t) {
			if tag := field.Tag.Get("json"); field.IsExported() && !field.Anonymous && tag != "-" {
				fmt.Printf("json %s.%s %q\n", path, field.Name, tag)
				printJSON(path+"."+field.Name, field.Type)
			}
		}
	}
}

// printSchema follows references, so that the schema can be rearranged without changing a line.
func printSchema(path string, node, root gjson.Result) {
	for key, value := range node.ForEach {
		switch key.Str {
		case "$ref":
			printSchema(path, root.Get(strings.ReplaceAll(strings.TrimPrefix(value.Str, "#/"), "/", ".")), root)
		case "properties", "patternProperties":
			for name, property := range value.ForEach {
				fmt.Printf("adapter %s.%s\n", path, name.Str)
				printSchema(path+"."+name.Str, property, root)
			}
		case "items", "additionalProperties":
			printSchema(path+".*", value, root)
		case "allOf", "anyOf", "oneOf", "then":
			for _, branch := range value.Array() {
				printSchema(path, branch, root)
			}
		case "enum", "type":
			for _, allowed := range value.Array() {
				fmt.Printf("adapter %s %s %s\n", path, key.Str, allowed)
			}
		}
	}
}
