package interpret

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	maxListed    = 50 // entries in one section
	maxShapeKeys = 24
	maxWord      = 60 // bytes of a key, a value or a sample line
)

// notes is what an explanation is made from. It is nil when nobody asks.
type notes struct {
	program  *Program
	line     int
	inReport bool

	notJSON  sightings
	shapes   []*sightings // of unmatched lines, in the order first seen
	overflow sightings    // unmatched lines beyond maxListed shapes
	reads    map[*path]*read
	fired    map[string]bool // rules and emits, by place
	tested   []*path         // the distinct paths in the rules' conditions
}

type sightings struct {
	count, first int
	what         string
}

func (t *sightings) add(line int, sample string) {
	if t.count++; t.count == 1 {
		t.first, t.what = line, word(sample)
	}
}

type read struct {
	missed sightings
	tries  int
}

func newNotes(p *Program) *notes {
	n := &notes{program: p, reads: map[*path]*read{}, fired: map[string]bool{}}
	seen := map[string]bool{}
	for _, r := range p.stream {
		when := slices.Clone(r.when)
		if len(when) == 0 && r.forEach == nil {
			for _, e := range r.emits {
				when = append(when, e.when...)
			}
		}
		for _, c := range when {
			if !seen[c.path.source] {
				seen[c.path.source], n.tested = true, append(n.tested, c.path)
			}
		}
	}
	return n
}

// fire notes that a rule or an emit has matched, and whether its values were found.
func (n *notes) fire(at place, values map[string]value, from gjson.Result) {
	if n == nil {
		return
	}
	n.fired[at.String()] = true
	for _, v := range values {
		n.value(v, from)
	}
}

// skip notes a line that no rule had a use for.
func (n *notes) skip(line gjson.Result) {
	if n == nil || n.inReport {
		return
	}
	shape := n.shape(line)
	switch i := slices.IndexFunc(n.shapes, func(seen *sightings) bool { return seen.what == shape }); {
	case i >= 0:
		n.shapes[i].count++
	case len(n.shapes) < maxListed:
		n.shapes = append(n.shapes, &sightings{1, n.line, shape})
	default:
		n.overflow.add(n.line, "other shapes")
	}
}

func (n *notes) value(v value, from gjson.Result) {
	switch v := v.(type) {
	case *path:
		n.note(v, v.eval(from).Exists())
	case lookup:
		n.value(v.from, from)
	case join:
		for _, part := range v {
			n.value(part, from)
		}
	case first: // an option is meant to miss when another serves
		if !v.eval(from).Exists() {
			n.value(join(v), from)
		}
	}
}

func (n *notes) note(p *path, found bool) {
	if n.reads[p] == nil {
		n.reads[p] = &read{}
	}
	if n.reads[p].tries++; !found {
		n.reads[p].missed.add(n.line, "")
	}
}

// shape is the values that the rules tested, and then the line's other keys.
func (n *notes) shape(line gjson.Result) string {
	var values, keys []string
	shown := map[string]bool{}
	for _, p := range n.tested {
		if v := p.eval(line); v.Exists() && v.Type != gjson.JSON && len(values) < maxShapeKeys {
			values, shown[p.source] = append(values, word(p.source)+": "+word(v.Raw)), true
		}
	}
	line.ForEach(func(key, _ gjson.Result) bool {
		if !shown[key.Str] {
			keys = append(keys, word(key.Str))
		}
		return len(keys) <= maxShapeKeys
	})
	if slices.Sort(keys); len(keys) > maxShapeKeys {
		keys[maxShapeKeys] = "…"
	}
	return "{" + strings.Join(append(values, keys...), ", ") + "}"
}

// word makes text from a harness short, printable and one line.
func word(s string) string {
	s = clip(s, maxWord)
	if strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(s)
	}
	return s
}

// Explanation lists, for an adapter's author, what the rules have left unread and
// where they found nothing. It is empty without [Options.Explain].
func (in *Interpreter) Explanation() string {
	n := in.notes
	if n == nil {
		return ""
	}
	unmatched := section("Lines that no rule matched", rows(n.shapes...))
	for _, row := range rows(&n.overflow) {
		unmatched += "  " + row + "\n"
	}
	return cmp.Or(
		unmatched+section("Lines that are not JSON objects", rows(&n.notJSON))+
			section("Paths that missed", n.misses())+section("Rules that never fired", n.unused()),
		"Every line matched a rule, every path was found and every rule fired.\n")
}

func rows(all ...*sightings) (rows []string) {
	for _, t := range all {
		if t.count > 0 {
			rows = append(rows, fmt.Sprintf("%d, first on line %d: %s", t.count, t.first, t.what))
		}
	}
	return rows
}

func section(title string, rows []string) string {
	if len(rows) == 0 {
		return ""
	}
	if more := len(rows) - maxListed; more > 0 {
		rows = append(rows[:maxListed], fmt.Sprintf("and %d more", more))
	}
	return title + ":\n  " + strings.Join(rows, "\n  ") + "\n"
}

func (n *notes) misses() (rows []string) {
	var paths []*path
	for p, read := range n.reads {
		if read.missed.count > 0 {
			paths = append(paths, p)
		}
	}
	slices.SortFunc(paths, func(a, b *path) int {
		return cmp.Or(n.reads[a].missed.first-n.reads[b].missed.first, slices.Compare(a.at, b.at))
	})
	for _, p := range paths {
		read, where := n.reads[p], "in the report"
		if p.at[0] != "report" {
			where = fmt.Sprint("first on line ", read.missed.first)
		}
		rows = append(rows, fmt.Sprintf("%d of %d, %s: %s at %s", read.missed.count, read.tries, where, word(p.source), fieldName(p.at)))
	}
	return rows
}

func (n *notes) unused() (rows []string) {
	rules := n.program.stream
	if n.inReport {
		rules = slices.Concat(rules, n.program.report)
	}
	for _, r := range rules {
		if !n.fired[r.at.String()] {
			rows = append(rows, describe(r.at, r.when))
			continue
		}
		for _, e := range r.emits {
			if !n.fired[e.at.String()] {
				rows = append(rows, describe(e.at, e.when))
			}
		}
	}
	return rows
}

func describe(at place, when []condition) string {
	if len(when) == 0 {
		return fieldName(at)
	}
	var tests []string
	for _, c := range when[:min(len(when), maxShapeKeys)] {
		tests = append(tests, word(c.path.source)+": "+word(c.want.Raw))
	}
	return fmt.Sprintf("%s, when {%s}", fieldName(at), strings.Join(tests, ", "))
}

// fieldName spells a place as the errors of a load do.
func fieldName(at place) string {
	name := "spec"
	for _, step := range at {
		if isDigit(step[0]) {
			name += "[" + step + "]"
		} else {
			name += "." + step
		}
	}
	return name
}
