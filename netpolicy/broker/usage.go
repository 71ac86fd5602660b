package broker

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock-run/paddock/engine/event"
)

const (
	// maxCount keeps sums from overflowing.
	maxCount = 1 << 40
	// maxModels is how many one reply may name. Any more count as its own.
	maxModels = 16
)

// UsageRules say where a reply tells its usage. Paths are names joined by dots.
type UsageRules struct {
	// At are the objects that may hold the counts, in a reply or in any event of a stream.
	At    []string
	Model []string
	// These are below At. Each is a running total, so the highest counts.
	InputTokens, CachedTokens, CacheWriteTokens, OutputTokens, ReasoningTokens string

	InputIncludesCache, OutputIncludesReasoning bool
	// Force sets fields of the request without which the reply would tell no usage.
	Force, ForceWhenStreaming map[string]bool

	// ToolInputTokens, below At, is input that InputTokens leaves out.
	ToolInputTokens string
	// Steps, below At, is a list that has the counts, and perhaps the Model, of each step of a call.
	Steps string
	// Opening is the one of At whose count of output is a placeholder.
	Opening string
	// Output is where a stream has what the model writes.
	Output []string
	// Errors are where a reply that was accepted says that it failed, each as PATH or PATH=VALUE.
	Errors []string
}

// counts are as the provider tells them.
type counts [6]int64

// The indices of counts.
const (
	input = iota
	cached
	cacheWrite
	output
	reasoning
	toolInput
)

// usageReader is written a reply, in pieces of any size.
type usageReader struct {
	frames
	rules *UsageRules
	bytes int64

	model    string
	reported counts
	failed   bool // the reply holds an error
	// reportedOutput is of a count that is no placeholder, and sawOutput of the output itself.
	reportedOutput, sawOutput bool
	// uncounted is the size of the output since the last count of it, by the top field that held it.
	uncounted map[string]int64
	steps     shares // the fullest list

	event struct { // what the event being read has told
		counted   bool
		step      counts
		stepModel string
		steps     shares
	}
}

// shares are usage by model.
type shares map[string]event.Usage

func (s shares) add(model string, more event.Usage) {
	sum, known := s[model]
	if !known && len(s) >= maxModels {
		model, sum = "", s[""]
	}
	sum.Add(more)
	s[model] = sum
}

func (s shares) sum() (sum event.Usage) {
	for _, share := range s {
		sum.Add(share)
	}
	return sum
}

func newUsageReader(rules *UsageRules) *usageReader {
	u := &usageReader{rules: rules, uncounted: map[string]int64{}}
	u.found, u.ended, u.event.steps = u.note, u.endObject, shares{}
	return u
}

func (u *usageReader) Write(piece []byte) (int, error) {
	u.bytes += int64(len(piece))
	for _, c := range piece {
		u.feed(c)
	}
	return len(piece), nil
}

// below returns the rest of a path that is at parent or under it.
func below(path, parent string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(path, parent)
	return strings.TrimPrefix(rest, "."), ok && parent != "" && (rest == "" || rest[0] == '.')
}

func (u *usageReader) note(path string, value word) {
	if value.size == 0 || !value.quoted && (value.text == "null" || value.text == "false") {
		return
	}
	covers := func(rule string) bool {
		at, want, exact := strings.Cut(rule, "=")
		_, ok := below(path, at)
		return ok && (!exact || value.text == want)
	}
	u.failed = u.failed || slices.ContainsFunc(u.rules.Errors, covers)
	if slices.ContainsFunc(u.rules.Output, covers) {
		top, _, _ := strings.Cut(path, ".")
		u.uncounted[top] += int64(value.size)
		u.sawOutput = true
	}
	if slices.Contains(u.rules.Model, path) {
		u.model = cmp.Or(value.name(), u.model)
	}
	for _, at := range u.rules.At {
		if rest, ok := below(path, at); ok && rest != "" {
			u.noteCount(rest, value, at == u.rules.Opening)
		}
	}
}

func (u *usageReader) noteCount(path string, value word, opening bool) {
	into := &u.reported
	if rest, ok := below(path, u.rules.Steps); ok && rest != "" {
		if into, path = &u.event.step, rest; slices.Contains(u.rules.Model, rest) {
			u.event.stepModel = value.name()
		}
	}
	r := u.rules
	kind := slices.Index([]string{r.InputTokens, r.CachedTokens, r.CacheWriteTokens, r.OutputTokens, r.ReasoningTokens, r.ToolInputTokens}, path)
	if n, err := strconv.ParseFloat(value.text, 64); kind >= 0 && err == nil && n > 0 {
		into[kind] = max(into[kind], int64(min(n, maxCount)))
		u.reportedOutput = u.reportedOutput || !opening && (kind == output || kind == reasoning)
		u.event.counted = u.event.counted || !opening && kind == output
	}
}

func (w word) name() string {
	if !w.quoted {
		return ""
	}
	return strings.ReplaceAll(w.text, `\/`, "/")
}

func (u *usageReader) endObject(path string) {
	e := &u.event
	if path == "" {
		if e.counted {
			clear(u.uncounted)
		}
		if Tokens(e.steps.sum()) > Tokens(u.steps.sum()) {
			u.steps = maps.Clone(e.steps)
		}
		e.counted = false
		clear(e.steps)
	} else if e.step != (counts{}) && slices.ContainsFunc(u.rules.At, func(at string) bool { return path == at+"."+u.rules.Steps }) {
		e.steps.add(e.stepModel, u.rules.usage(e.step))
		e.step, e.stepModel = counts{}, ""
	}
}

// usage counts each token once.
func (r *UsageRules) usage(c counts) event.Usage {
	if r.InputIncludesCache {
		c[input] = max(0, c[input]-c[cached]-c[cacheWrite])
	}
	if r.OutputIncludesReasoning {
		c[output] = max(0, c[output]-c[reasoning])
	}
	return event.Usage{
		InputTokens: c[input] + c[toolInput], CachedTokens: c[cached], CacheWriteTokens: c[cacheWrite],
		OutputTokens: c[output], ReasoningTokens: c[reasoning],
	}
}

// hasOutput is true in doubt.
func (u *usageReader) hasOutput() bool {
	return u.reportedOutput || u.sawOutput || len(u.rules.Output) == 0 && u.bytes > 0
}

// usage is partial if it holds an estimate of output that came after the last count. A reply that tells only zeros has told nothing.
func (u *usageReader) usage() (usage event.Usage, reported bool) {
	usage = u.rules.usage(u.reported)
	reported = Tokens(usage) > 0 || len(u.steps) > 0
	// A stream may repeat its output under another field.
	var size int64
	for _, n := range u.uncounted {
		size = max(size, n)
	}
	usage.OutputTokens, usage.Partial = usage.OutputTokens+(size+bytesPerToken-1)/bytesPerToken, size > 0
	return usage, reported
}

// byModel has the steps, and whatever usage holds beyond them. The reply's own model is under "".
func (u *usageReader) byModel(usage event.Usage) shares {
	listed := u.steps.sum()
	all := shares{"": {
		InputTokens:      max(0, usage.InputTokens-listed.InputTokens),
		CachedTokens:     max(0, usage.CachedTokens-listed.CachedTokens),
		CacheWriteTokens: max(0, usage.CacheWriteTokens-listed.CacheWriteTokens),
		OutputTokens:     max(0, usage.OutputTokens-listed.OutputTokens),
		ReasoningTokens:  max(0, usage.ReasoningTokens-listed.ReasoningTokens),
	}}
	for model, share := range u.steps {
		if model == u.model {
			model = ""
		}
		all.add(model, share)
	}
	return all
}

// Tokens is what a cap on tokens counts: those of every kind.
func Tokens(u event.Usage) int64 {
	return u.InputTokens + u.CachedTokens + u.CacheWriteTokens + u.OutputTokens + u.ReasoningTokens
}
