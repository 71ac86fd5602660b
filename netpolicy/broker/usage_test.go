package broker

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func read(rules *UsageRules, pieces ...string) *usageReader {
	reader := newUsageReader(rules)
	for _, piece := range pieces {
		_, _ = reader.Write([]byte(piece))
	}
	return reader
}

// replies gives the tokens that each tells.
var replies = map[string]int64{
	reply100:                   100,
	"\ufeff\r\n" + reply100:    100,
	"[{},\n" + reply100 + "]":  100,
	"{}\n" + reply100:          100,
	"data:" + reply100:         100,
	`{"usage":{"in":1e2}}`:     100,
	`{"usage":{"in":-5}}`:      0,
	`{"usage":{"in":"NaN"}}`:   0,
	`{"usage":{"in":1e300}}`:   maxCount,
	`{"usage":null}`:           0,
	`{"usage.in":5}`:           0,
	`{"a":{"usage":{"in":5}}}`: 0,
	": " + reply100 + "\n\n":   0,

	`{"a":[{"usage":{"in":5}},[]],"usage":{"b":[1,2],"out":1}}`:                                                    1,
	`{"a":"\\\"},\"usage\":{\"in\":5}\\","usage":{"in":1}}`:                                                        1,
	"data: {\"broken\n\ndata: " + reply100 + "\n\ndata: [DONE]\n\n":                                                100,
	"data: {\"usage\":\r\ndata: {\"in\":7}}\r\n\r\n":                                                               7,
	"event: a\rdata: {\"message\":{\"usage\":{\"in\":7,\"out\":1}}}\r\rdata: {\"usage\":{\"in\":0,\"out\":5}}\r\r": 12,
}

func TestUsageIsRead(t *testing.T) {
	for reply, want := range replies {
		usage, reported := read(rules, reply).usage()
		expect(t, reply, Tokens(usage), want)
		expect(t, reply+" told", reported, want > 0)
	}
}

func TestCountsThatIncludeOthers(t *testing.T) {
	including := *rules
	including.InputIncludesCache, including.OutputIncludesReasoning = true, true
	u, _ := read(&including, `{"usage":{"in":10,"details":{"cached":3},"out":5,"thought":1}}`).usage()
	expect(t, "counts", [4]int64{u.InputTokens, u.CachedTokens, u.OutputTokens, u.ReasoningTokens}, [4]int64{7, 3, 4, 1})
}

func TestAHugeEventIsReadInLittleMemory(t *testing.T) {
	const size = 1 << 20
	reader := read(rules, `data: {"echo":"`, strings.Repeat("x", size), `","deep":`, strings.Repeat(`{"a":`, size), "1", strings.Repeat("}", size), ",", reply100[1:])
	usage, _ := reader.usage()
	expect(t, "tokens", Tokens(usage), 100)
	expect(t, "bounded", cap(reader.word)+cap(reader.keys) < 1000, true)
}

func FuzzUsage(f *testing.F) {
	for reply := range replies {
		f.Add(reply)
	}
	f.Fuzz(func(t *testing.T, text string) {
		reader := read(rules, text)
		if usage, _ := reader.usage(); Tokens(usage) < 0 || len(reader.word) > maxWordBytes+1 || len(reader.keys) > maxPathDepth {
			t.Errorf("%+v from %+v", usage, reader)
		}
		// Whatever a reply repeats of the request, as text or as JSON, its usage is read the same.
		echo, err := json.Marshal(json.RawMessage(text))
		if err != nil {
			echo, _ = json.Marshal(text)
		}
		for _, frame := range []string{"%s", "data: %s\n\n"} {
			usage, _ := read(rules, fmt.Sprintf(frame, `{"echo":`+string(echo)+","+reply100[1:])).usage()
			expect(t, "tokens", Tokens(usage), 100)
		}
	})
}
