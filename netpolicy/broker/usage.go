package broker

import (
	"slices"
	"strconv"
	"strings"

	"github.com/paddock-run/paddock/engine/event"
)

// maxCount keeps sums from overflowing.
const maxCount = 1 << 40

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
}

// usageReader is written a reply, in pieces of any size.
type usageReader struct {
	frames
	rules  *UsageRules
	counts map[string]*int64 // by path
	told   event.Usage       // as the provider counts
	model  string
	bytes  int64
}

func newUsageReader(rules *UsageRules) *usageReader {
	u := &usageReader{rules: rules, counts: map[string]*int64{}}
	u.found = u.note
	for name, count := range map[string]*int64{
		rules.InputTokens: &u.told.InputTokens, rules.CachedTokens: &u.told.CachedTokens, rules.CacheWriteTokens: &u.told.CacheWriteTokens,
		rules.OutputTokens: &u.told.OutputTokens, rules.ReasoningTokens: &u.told.ReasoningTokens,
	} {
		for _, at := range rules.At {
			if name != "" {
				u.counts[at+"."+name] = count
			}
		}
	}
	return u
}

func (u *usageReader) Write(piece []byte) (int, error) {
	u.bytes += int64(len(piece))
	for _, c := range piece {
		u.feed(c)
	}
	return len(piece), nil
}

func (u *usageReader) note(path, value string, quoted bool) {
	if count := u.counts[path]; count != nil {
		if n, err := strconv.ParseFloat(value, 64); err == nil && n > 0 {
			*count = max(*count, int64(min(n, maxCount)))
		}
	} else if quoted && value != "" && slices.Contains(u.rules.Model, path) {
		u.model = strings.ReplaceAll(value, `\/`, "/")
	}
}

// usage counts each token once. A reply that tells only zeros has told nothing.
func (u *usageReader) usage() (usage event.Usage, told bool) {
	usage = u.told
	if u.rules.InputIncludesCache {
		usage.InputTokens = max(0, usage.InputTokens-usage.CachedTokens-usage.CacheWriteTokens)
	}
	if u.rules.OutputIncludesReasoning {
		usage.OutputTokens = max(0, usage.OutputTokens-usage.ReasoningTokens)
	}
	return usage, Tokens(usage) > 0
}

// Tokens is what a cap on tokens counts: those of every kind.
func Tokens(u event.Usage) int64 {
	return u.InputTokens + u.CachedTokens + u.CacheWriteTokens + u.OutputTokens + u.ReasoningTokens
}
