package interpret

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// value is the compiled form of what a rule writes in set or with.
type value interface {
	eval(gjson.Result) gjson.Result
}

type literal struct{ gjson.Result }

func (l literal) eval(gjson.Result) gjson.Result { return l.Result }

const defaultKey = "_default"

// lookup translates a value, by a table's keys or by the phrases among them.
type lookup struct {
	from value
	find func(gjson.Result) gjson.Result
}

func (l lookup) eval(n gjson.Result) gjson.Result { return l.find(l.from.eval(n)) }

func byKey(table map[string]string) func(gjson.Result) gjson.Result {
	return func(v gjson.Result) gjson.Result {
		if v.Type == gjson.Null {
			return entry(table, "null")
		}
		return entry(table, text(v))
	}
}

func entry(table map[string]string, key string) gjson.Result {
	s, ok := table[key]
	if !ok {
		if s, ok = table[defaultKey]; !ok {
			return gjson.Result{}
		}
	}
	return gjson.Result{Type: gjson.String, Str: s}
}

// byPhrase gives the entry of the longest key that a text contains.
func byPhrase(table map[string]string) func(gjson.Result) gjson.Result {
	keys := slices.DeleteFunc(sortedKeys(table), func(key string) bool { return key == "" || key == defaultKey })
	slices.SortStableFunc(keys, func(a, b string) int { return len(b) - len(a) })
	return func(v gjson.Result) gjson.Result {
		s := strings.ToLower(text(v))
		for _, key := range keys {
			if containsPhrase(s, strings.ToLower(key)) {
				return entry(table, key)
			}
		}
		return entry(table, defaultKey)
	}
}

// containsPhrase finds "rate limit" in "rate limited", but not "429" in a request id.
func containsPhrase(s, phrase string) bool {
	for from := 0; ; {
		i := strings.Index(s[from:], phrase)
		if i < 0 {
			return false
		}
		start, end := from+i, from+i+len(phrase)
		starts := start == 0 || !isAlnum(s[start-1]) || !isAlnum(s[start])
		ends := end == len(s) || !isAlnum(s[end]) || !isDigit(s[end-1])
		if starts && ends {
			return true
		}
		from = start + 1
	}
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
func isAlnum(c byte) bool { return isDigit(c) || 'a' <= c && c <= 'z' }

type first []value

func (f first) eval(n gjson.Result) gjson.Result {
	for _, option := range f {
		if v := option.eval(n); v.Type != gjson.Null && (v.Type != gjson.String || v.Str != "") {
			return v
		}
	}
	return gjson.Result{}
}

type join []value

func (j join) eval(n gjson.Result) gjson.Result {
	var b strings.Builder
	for _, part := range j {
		b.WriteString(text(part.eval(n)))
	}
	return gjson.Result{Type: gjson.String, Str: b.String()}
}

// text gives a string bare, null as nothing, and anything else as compact JSON.
func text(v gjson.Result) string {
	switch v.Type {
	case gjson.String, gjson.Null:
		return v.Str
	case gjson.JSON:
		return gjson.Get(v.Raw, "@ugly").Raw
	default:
		return v.Raw
	}
}

// clip copies at most limit bytes of s, so that keeping it does not keep its line.
// It drops a word that the cut would split: half a secret would get past redaction.
func clip(s string, limit int) string {
	if len(s) <= limit {
		return strings.Clone(s)
	}
	const ellipsis = "…"
	end := limit - len(ellipsis)
	for !utf8.RuneStart(s[end]) {
		end--
	}
	if i := strings.LastIndexAny(s[:end], " \t\n\"'"); i >= 0 {
		end = i + 1
	}
	return s[:end] + ellipsis
}

// fields reads a set or a with from one line or item.
type fields struct {
	with map[string]value
	node gjson.Result
}

func (f fields) has(key string) bool { return f.with[key] != nil }

func (f fields) get(key string) gjson.Result {
	if v := f.with[key]; v != nil {
		return v.eval(f.node)
	}
	return gjson.Result{}
}

func (f fields) text(key string) string { return text(f.get(key)) }
func (f fields) name(key string) string { return clip(f.text(key), maxName) }
func (f fields) flag(key string) bool   { return f.text(key) == "true" }

// number reads a quantity, from 0 to maxNumber. Anything negative or not a number is unknown.
func (f fields) number(key string) (n float64, known bool) {
	v := f.get(key)
	n, known = v.Num, v.Type == gjson.Number
	if v.Type == gjson.String {
		var err error
		n, err = strconv.ParseFloat(v.Str, 64)
		known = err == nil
	}
	if known && n >= 0 { // false for NaN
		return min(max(n, 0), maxNumber), true
	}
	return 0, false
}
