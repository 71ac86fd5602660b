package interpret

import (
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// path is walked step by step, since gjson has no index that counts from the end.
type path struct {
	steps  []step
	source string // as written
	at     place
}

type step struct {
	key     string // escaped, or gjson would give characters such as *, # and @ a meaning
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
		p.steps = append(p.steps, step{gjson.Escape(key), index, err == nil})
	}
	return p, true
}

func (p *path) eval(v gjson.Result) gjson.Result {
	for _, s := range p.steps {
		switch {
		case v.IsObject():
			v = v.Get(s.key)
		case !v.IsArray() || !s.isIndex:
			return gjson.Result{}
		case s.index < 0:
			v = v.Get(strconv.Itoa(s.index + int(v.Get("#").Int())))
		default:
			v = v.Get(strconv.Itoa(s.index))
		}
	}
	return v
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
