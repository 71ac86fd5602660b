package options

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/paddock-run/paddock/engine/request"
)

// The runtimes that other options depend on.
const (
	Kubernetes = "kubernetes"
	Host       = "host"
)

// A Shape is how a settings file writes an option.
type Shape int

// Every [Shape]. The flag of any but a Single can be repeated.
const (
	Single  Shape = iota
	List          // of values
	Files         // one path, or a list of them
	Mapping       // of names to values, which the flag joins with the Separator
)

// A Value converts between an option's text and its field of the request.
type Value struct {
	Shape     Shape
	Separator string
	Choices   []string // nil if the values cannot be listed
	// Given returns the values that the request has. A file that was read is summed up.
	Given func() []string

	field     any // a pointer into the request
	set       func(text string, isDefault bool) error
	canonical func(text, dir string) (string, error)
	entry     func(text string) string // nil if no value replaces another
}

// inFiles holds the values in a settings file to parse. The plugin checks the flag's, but could not name a line.
func (v Value) inFiles(parse func(string) (string, error)) Value {
	v.canonical = func(text, _ string) (string, error) { return parse(text) }
	return v
}

// one is a field with a single value, where zero means none.
func one[T comparable](field *T, s syntax[T]) Value {
	return Value{
		field: field, entry: func(string) string { return "" },
		set: func(text string, _ bool) (err error) {
			*field, err = s.parse(text)
			return err
		},
		canonical: func(text, _ string) (_ string, err error) {
			*field, err = s.parse(text) // for [Option.Amount]
			return s.format(*field), err
		},
		Given: func() []string {
			if *field == *new(T) {
				return nil
			}
			return []string{s.format(*field)}
		},
	}
}

func toggle(field *bool) Value { return one(field, boolean) }

// choice leaves it to the plugin to check the flag.
func choice(field *string, choices ...string) Value {
	v := one(field, anyText).inFiles(oneOf(choices...))
	v.Choices = choices
	return v
}

func strictChoice(field *string, choices ...string) Value {
	v := one(field, checked(oneOf(choices...)))
	v.Choices = choices
	return v
}

// size wants a unit in a file, so that `memory: 512` does not mean bytes.
func size(field *int64) Value {
	v := one(field, roundedSize)
	v.canonical = one(field, syntax[int64]{ParseSizeWithUnit, roundedSize.format}).canonical
	return v
}

// wait is a duration whose flag also takes zero, for the default, and leaves a negative one for the plugin to refuse.
func wait(field *request.Duration) Value {
	v := one(field, duration)
	v.set = func(text string, _ bool) error { return field.UnmarshalText([]byte(text)) }
	return v
}

// list is a field to which each value is appended.
func list[T any](field *[]T, s syntax[T], entry func(string) string) Value {
	return Value{
		Shape: List, field: field, entry: entry,
		set: func(text string, _ bool) error {
			value, err := s.parse(text)
			*field = append(*field, value)
			return err
		},
		canonical: func(text, _ string) (string, error) {
			value, err := s.parse(text)
			return s.format(value), err
		},
		Given: func() (given []string) {
			for _, value := range *field {
				given = append(given, s.format(value))
			}
			return given
		},
	}
}

// words is a list in which a value means the same twice, and so is kept once.
func words(field *[]string, s syntax[string]) Value {
	v := list(field, s, asIs)
	add := v.set
	v.set = func(text string, isDefault bool) error {
		if slices.Contains(*field, text) {
			return nil
		}
		return add(text, isDefault)
	}
	return v
}

func pairs(field *map[string]string, separator string) Value {
	return Value{
		Shape: Mapping, Separator: separator, field: field, entry: before(separator),
		set:       func(pair string, _ bool) error { return SetPair(field, pair, separator) },
		canonical: func(pair, _ string) (string, error) { return pair, SetPair(field, pair, separator) },
		Given: func() (given []string) {
			for _, key := range slices.Sorted(maps.Keys(*field)) {
				given = append(given, key+separator+(*field)[key])
			}
			return given
		},
	}
}

// SetPair adds a name and a value to a map. Unlike pflag's own maps, it does not split at commas.
func SetPair(into *map[string]string, pair, separator string) error {
	key, value, ok := strings.Cut(pair, separator)
	if !ok || key == "" {
		return fmt.Errorf("give a name and a value with %q between them", separator)
	}
	put(into, key, value)
	return nil
}

func put[V any](into *map[string]V, key string, value V) {
	if *into == nil {
		*into = map[string]V{}
	}
	(*into)[key] = value
}

func before(separator string) func(string) string {
	return func(text string) string { return strings.SplitN(text, separator, 2)[0] }
}

// knob is one entry of the adapter's configuration. An empty value is kept, because it clears the knob's default.
func knob(field *map[string]string, name string) Value {
	v := one(new(string), anyText)
	v.field = field
	v.set = func(text string, _ bool) error { return SetPair(field, name+"="+text, "=") }
	v.Given = func() []string {
		if value, given := (*field)[name]; given {
			return []string{value}
		}
		return nil
	}
	return v
}

func variables(field *map[string]string) Value {
	v := pairs(field, "=")
	v.set = func(text string, _ bool) error {
		if own, ok := os.LookupEnv(text); ok {
			text += "=" + own
		} else if !strings.Contains(text, "=") {
			return errors.New("you have no such variable: export it, or give KEY=VALUE")
		}
		return SetPair(field, text, "=")
	}
	return v
}

// passed is variables by name alone.
func passed(field *map[string]string) Value {
	v := variables(field).inFiles(anyText.parse)
	v.Shape = List
	return v
}

func nodeLabels(field *map[string]string) Value {
	v := pairs(field, "=").inFiles(parseNodeLabel)
	v.set = func(pair string, _ bool) error {
		if _, err := parseNodeLabel(pair); err != nil {
			return err
		}
		return SetPair(field, pair, "=")
	}
	return v
}
