package broker

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// These bound the work on a request, outside its opaque fields. A real one has a few hundred short paths,
// and about ten values for each message.
const (
	maxValues    = 500_000
	maxPaths     = 10_000
	maxPathBytes = 500
)

const allowThem = "--provider-tools allows such calls"

var (
	errProviderTool = errors.New("a model call was refused, since it could have the provider contact another host")
	errTooComplex   = fmt.Errorf("the request has over %d values or %d paths, or a path of over %d bytes, so it cannot be checked for provider tools. %s",
		maxValues, maxPaths, maxPathBytes, allowThem)
)

// RequestRules say what in a request could have the provider contact another host.
//
// A field's path has a slash before each name, and an array adds nothing to it. Names are in lower case and
// have only their letters and digits, since servers differ on what they take for the same name.
type RequestRules struct {
	// Opaque are the paths of data that the provider does not act on, such as a tool's arguments. No rule looks into them.
	Opaque []*regexp.Regexp
	// Fields are the paths that may only be null. The empty path is the whole request.
	Fields []*regexp.Regexp
	// Only has paths, each with the values that it may have. Never has them with those that it may not.
	Only, Never [][2]*regexp.Regexp
}

// fieldRules are those that apply to one path.
type fieldRules struct {
	opaque, refused bool
	only, never     []*regexp.Regexp
}

func (r *RequestRules) at(path string) *fieldRules {
	matches := func(pattern *regexp.Regexp) bool { return pattern.MatchString(path) }
	valuesOf := func(pairs [][2]*regexp.Regexp) (values []*regexp.Regexp) {
		for _, pair := range pairs {
			if matches(pair[0]) {
				values = append(values, pair[1])
			}
		}
		return values
	}
	return &fieldRules{slices.ContainsFunc(r.Opaque, matches), slices.ContainsFunc(r.Fields, matches), valuesOf(r.Only), valuesOf(r.Never)}
}

func (f *fieldRules) allow(value string) bool {
	matches := func(pattern *regexp.Regexp) bool { return pattern.MatchString(value) }
	return !slices.ContainsFunc(f.never, matches) && !slices.ContainsFunc(f.only, func(pattern *regexp.Regexp) bool { return !matches(pattern) })
}

// checkRequest judges each value by its path alone, so it does not matter which of two fields of one name a server would take.
// model is the one in the call's path, if any.
func checkRequest(rules *RequestRules, model string, body []byte) error {
	switch {
	case rules == nil:
		return nil
	case rules.at("").refused:
		return fmt.Errorf("%w: that is what its route is for. %s", errProviderTool, allowThem)
	case model != "" && !rules.at("/model").allow(model):
		return refusal("/model", model)
	case len(body) == 0:
		return nil
	case !json.Valid(body):
		return errors.New("the request is not plain JSON, so it cannot be checked for provider tools. If the harness compresses its requests, turn that off")
	}
	w := requestWalk{rules: rules, decoder: json.NewDecoder(bytes.NewReader(body)), known: map[string]*fieldRules{}}
	w.decoder.UseNumber()
	return w.value("", "", &fieldRules{})
}

type requestWalk struct {
	rules   *RequestRules
	decoder *json.Decoder
	known   map[string]*fieldRules // by path
	values  int
}

// value reads the next one. spelt is its path with the names as they are written.
func (w *requestWalk) value(path, spelt string, rules *fieldRules) error {
	if w.values++; w.values > maxValues {
		return errTooComplex
	} else if rules.opaque {
		return w.decoder.Decode(new(json.RawMessage))
	}
	token, err := w.decoder.Token()
	if token == nil {
		return err
	}
	open, nested := token.(json.Delim)
	switch {
	case rules.refused:
		return refusal(spelt, "")
	case !nested && len(rules.only)+len(rules.never) > 0 && !rules.allow(fmt.Sprint(token)):
		return refusal(spelt, fmt.Sprint(token))
	case !nested:
		return nil
	}
	for err == nil && w.decoder.More() {
		if open == '[' {
			err = w.value(path, spelt, rules)
		} else {
			err = w.field(path, spelt)
		}
	}
	if err == nil {
		_, err = w.decoder.Token()
	}
	return err
}

func (w *requestWalk) field(path, spelt string) error {
	token, err := w.decoder.Token()
	if err != nil {
		return err
	}
	name, _ := token.(string)
	if spelt += "/" + name; len(spelt) > maxPathBytes || len(w.known) == maxPaths {
		return errTooComplex
	}
	path += "/" + strings.Map(func(r rune) rune {
		if r = unicode.ToLower(unicode.ToUpper(r)); 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return -1
	}, name)
	if w.known[path] == nil {
		w.known[path] = w.rules.at(path)
	}
	return w.value(path, spelt, w.known[path])
}

func refusal(path, value string) error {
	what := fmt.Sprintf("%q", strings.ReplaceAll(path[1:], "/", "."))
	if value != "" {
		what += fmt.Sprintf(" set to %.60q", value)
	}
	return fmt.Errorf("%w: it has %s. %s", errProviderTool, what, allowThem)
}
