package interpret

import (
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// path is walked step by step. It is never given to gjson as a query, in which
// characters such as *, # and @ are special.
type path struct {
	steps  []step
	source string // as written
	at     place
}

type step struct {
	key     string
	index   int
	isIndex bool
}

var bracketIndex = regexp.MustCompile(`\[(-?\d+)\]`)

func isPath(s string) bool {
	return s == "$" || strings.HasPrefix(s, "$.") || strings.HasPrefix(s, "$[")
}

func parsePath(source string) (p *path, ok bool) {
	p = new(path)
	if source == "$" {
		return p, true
	}
	for key := range strings.SplitSeq(strings.TrimPrefix(bracketIndex.ReplaceAllString(source, ".$1"), "$."), ".") {
		if key == "" {
			return p, false
		}
		index, err := strconv.Atoi(key)
		p.steps = append(p.steps, step{key, index, err == nil})
	}
	return p, true
}

func (p *path) eval(v gjson.Result) gjson.Result {
	for _, s := range p.steps {
		v = s.child(v)
	}
	return v
}

func (s step) child(parent gjson.Result) (found gjson.Result) {
	switch {
	case parent.IsObject():
		parent.ForEach(func(key, v gjson.Result) bool {
			if key.Str == s.key {
				found = v
			}
			return !found.Exists()
		})
	case parent.IsArray() && s.isIndex:
		skip := s.index
		if skip < 0 {
			skip += int(parent.Get("#").Int())
		}
		parent.ForEach(func(_, v gjson.Result) bool {
			if skip == 0 {
				found = v
			}
			skip--
			return skip >= 0
		})
	}
	return found
}

type condition struct {
	path *path
	want gjson.Result
}

func matches(when []condition, n gjson.Result) bool {
	for _, c := range when {
		if !equal(c.path.eval(n), c.want) {
			return false
		}
	}
	return true
}

func equal(got, want gjson.Result) bool {
	if got.Type != want.Type {
		return false
	}
	if got.Type == gjson.JSON {
		// The length check keeps a huge value from being decoded only to differ.
		return len(got.Raw) <= len(want.Raw)+maxText && reflect.DeepEqual(got.Value(), want.Value())
	}
	return got.Str == want.Str && got.Num == want.Num
}
