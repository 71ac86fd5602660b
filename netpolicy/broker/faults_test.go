package broker

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"

	"github.com/paddock-run/paddock/adapters"
	"github.com/paddock-run/paddock/engine/event"
)

const anthropic, responses, chat, gemini = "anthropic-messages", "openai-responses", "openai-chat", "gemini"

// speaking gives the route /chat the bundled rules of a format.
func speaking(format string) func(*Config) {
	return func(c *Config) { c.Routes[0].Usage = (*UsageRules)(adapters.Route{Format: format}.Rules()) }
}

func stream(events ...string) string { return "data: " + strings.Join(events, "\n\ndata: ") + "\n\n" }

const (
	messageStart = `{"type":"message_start","message":{"model":"m","content":[],"usage":{"input_tokens":60,"output_tokens":1}}}`
	overloaded   = `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`
	created      = `{"type":"response.created","response":{"model":"m","error":null,"output":[],"usage":null}}`
	failed       = `{"type":"response.failed","response":{"model":"m","error":{"code":"server_error"},"output":[],"usage":null}}`
	serverError  = `{"error":{"code":503,"message":"Try again."}}`
)

// text300 is estimated at 100 tokens.
var text300 = `"` + strings.Repeat("abc", 100) + `"`

func TestAnErrorBeforeAnyOutputIsNoTurnAndNoCharge(t *testing.T) {
	for _, c := range [][2]string{
		{anthropic, stream(overloaded)},
		{anthropic, overloaded},
		{anthropic, stream(messageStart, `{"type":"content_block_start","content_block":{"type":"text","text":""}}`, `{"type":"ping"}`, overloaded)},
		{responses, stream(created, failed)},
		{responses, stream(created, `{"type":"response.failed","response":{"error":null}}`)},
		{responses, stream(created, `{"type":"error","code":null,"message":"Try again."}`)},
		{responses, `{"status":"failed","error":null,"usage":{"input_tokens":60,"output_tokens":0}}`},
		{chat, stream(`{"choices":[{"delta":{"role":"assistant","content":""}}]}`, serverError)},
		{chat, stream(`{"error":` + text300 + `}`)},
		{gemini, stream(`{"usageMetadata":{"promptTokenCount":60}}`, serverError)},
		{gemini, "[" + serverError + "]"},
	} {
		r := newRig(t, Caps{Turns: 1, CostUSD: 0.001}, says(c[1]), speaking(c[0]))
		for range 2 * maxUnreported {
			expect(t, "the reply", r.send("POST /chat", withToken, `{"model":"m"}`).body, c[1])
		}
		expect(t, c[1], fmt.Sprint(r.meter.Excess(), r.meter.Usage(), r.warnings), fmt.Sprint(nil, event.Usage{}, []string{}))
	}
}

func TestOutputBeforeAnErrorIsCounted(t *testing.T) {
	for _, c := range []struct {
		format, reply string
		in, out       int64
		partial       bool
	}{
		{anthropic, stream(messageStart, `{"delta":{"text":`+text300+`}}`, `{"delta":{"partial_json":`+text300+`}}`, overloaded), 60, 201, true},
		{anthropic, stream(messageStart, `{"delta":{"thinking":`+text300+`}}`), 60, 101, true},
		{anthropic, stream(messageStart, `{"delta":{"text":`+text300+`}}`, `{"usage":{"output_tokens":40}}`, overloaded), 60, 40, false},
		{responses, stream(created, `{"delta":`+text300+`}`, `{"item":{"content":[{"text":`+text300+`}]}}`, failed), 0, 100, true},
		// Thinking that is withheld, and a compaction.
		{anthropic, stream(messageStart, `{"delta":{"signature":`+text300+`}}`, overloaded), 60, 101, true},
		{anthropic, stream(messageStart, `{"delta":{"content":`+text300+`}}`, overloaded), 60, 101, true},
		{responses, stream(created, `{"item":{"type":"reasoning","encrypted_content":`+text300+`}}`, failed), 0, 100, true},
		{responses, stream(created, `{"item":{"arguments":`+text300+`}}`, failed), 0, 100, true},
		{responses, stream(created, `{"type":"response.failed","response":{"usage":{"input_tokens":60,"output_tokens":40}}}`), 60, 40, false},
		{chat, stream(`{"choices":[{"delta":{"tool_calls":[{"function":{"arguments":`+text300+`}}]}}]}`, serverError), 0, 100, true},
		{gemini, stream(`{"candidates":[{"content":{"parts":[{"text":`+text300+`}]}}],"usageMetadata":{"promptTokenCount":60}}`, serverError), 60, 100, true},
		{gemini, stream(`{"usageMetadata":{"promptTokenCount":60,"candidatesTokenCount":40},"candidates":[{"content":{"parts":[{"text":`+text300+`}]}}]}`, serverError), 60, 40, false},
	} {
		r := newRig(t, Caps{Turns: 1}, says(c.reply), speaking(c.format))
		r.send("POST /chat", withToken, `{"model":"m"}`)
		got := r.meter.Usage()
		expect(t, c.reply, fmt.Sprint(got.InputTokens, got.OutputTokens, got.Partial), fmt.Sprint(c.in, c.out, c.partial))
		expect(t, "it was a turn", r.chat(), http.StatusPaymentRequired)
	}
}

func TestFaultsDoNotPassForAnUpstreamThatTellsNoUsage(t *testing.T) {
	for name, upstream := range map[string]http.HandlerFunc{
		"an error after output": says(stream(created, `{"delta":"Hello"}`, failed)),
		"a broken connection": func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, stream(created))
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		},
	} {
		r := newRig(t, Caps{CostUSD: 5}, upstream, speaking(responses))
		for range 2 * maxUnreported {
			expect(t, name, r.chat(), http.StatusOK)
		}
	}
}

func TestEveryStepOfACallIsCountedAtItsOwnModelsPrice(t *testing.T) {
	const usage = `{"input_tokens":30,"output_tokens":10,"cache_read_input_tokens":5,"iterations":[
		{"type":"compaction","input_tokens":1000,"output_tokens":200,"cache_creation":{"ephemeral_5m_input_tokens":0}},
		{"type":"message","model":null,"input_tokens":10,"output_tokens":4,"cache_read_input_tokens":5},
		{"type":"advisor_message","input_tokens":1000000,"output_tokens":0,"model":"claude-haiku-4-5"},
		{"type":"message","model":"m","input_tokens":20,"output_tokens":6}]}`
	line := strings.ReplaceAll(usage, "\n", "")
	for _, reply := range []string{
		`{"model":"m","usage":` + usage + `}`,
		stream(`{"message":{"model":"m","usage":{"input_tokens":10,"iterations":[{"input_tokens":1000}]}}}`, `{"usage":`+line+`}`, `{"usage":`+line+`}`),
	} {
		r := newRig(t, Caps{}, says(reply), speaking(anthropic))
		r.chat()
		expect(t, "usage", r.usages(), "m 1030+5+210 $12.45, claude-haiku-4-5 1000000+0+0 $1")
	}
}

func TestTheInputThatToolsAddIsCounted(t *testing.T) {
	r := newRig(t, Caps{}, says(`{"usageMetadata":{"promptTokenCount":60,"cachedContentTokenCount":10,"toolUsePromptTokenCount":500,"candidatesTokenCount":40}}`), speaking(gemini))
	r.send("POST /chat", withToken, `{"model":"m"}`)
	expect(t, "usage", r.usages(), "m 550+10+40 $6")
}

func TestAWholeReplyOfOnlyThoughtsIsCountedOnce(t *testing.T) {
	reply := `{"candidates":[{"content":{"parts":[{"thought":true,"text":` + text300 + `}]}}],"usageMetadata":{"promptTokenCount":60,"thoughtsTokenCount":40}}`
	r := newRig(t, Caps{}, says(stream(reply)), speaking(gemini))
	r.send("POST /chat", withToken, `{"model":"m"}`)
	expect(t, "tokens, partial and warnings", fmt.Sprint(Tokens(r.meter.Usage()), r.meter.Usage().Partial, r.warnings), "100 false []")
}

func TestATotalWithAnUnpricedCallIsPartial(t *testing.T) {
	r := newRig(t, Caps{}, says(`{"usage":{"in":60,"out":40}}`))
	r.send("POST /chat", withToken, `{"model":"m"}`)
	expect(t, "partial after a priced call", r.meter.Usage().Partial, false)
	r.send("POST /chat", withToken, `{"model":"new"}`)
	expect(t, "usage", r.usages(), "m 60+0+40 $1, new 60+0+40")
	total := r.meter.Usage()
	expect(t, "total", fmt.Sprintf("%v %v %q", *total.CostUSD, total.Partial, total.Model), `1 true ""`)
}

func TestCachedInputOfAnUnpricedModelCostsTheHighestCachePrice(t *testing.T) {
	expect(t, "a million tokens", Prices{}.highest().of(event.Usage{CachedTokens: 1e6}), *builtIn()["gpt-4o"].Cached)
}

func TestCompressedRepliesAreMeteredAndMasked(t *testing.T) {
	for encoding, compress := range map[string]func(io.Writer) io.WriteCloser{
		"gzip":    func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) },
		"Deflate": func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) },
		"br":      func(w io.Writer) io.WriteCloser { return brotli.NewWriter(w) },
		"zstd":    func(w io.Writer) io.WriteCloser { z, _ := zstd.NewWriter(w); return z },
	} {
		var body bytes.Buffer
		packer := compress(&body)
		_, _ = io.WriteString(packer, stream(reply100, key))
		_ = packer.Close()
		for status, tokens := range map[int]int64{200: 100, 401: 0} {
			r := newRig(t, Caps{}, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Encoding", encoding)
				w.WriteHeader(status)
				_, _ = w.Write(body.Bytes())
			})
			got := r.send("POST /chat", withToken, "{}")
			if got.status != status || !strings.Contains(got.body, reply100) || strings.Contains(got.body, key) || got.header.Get("Content-Encoding") != "" {
				t.Errorf("%s: %+v", encoding, got)
			}
			expect(t, encoding, Tokens(r.meter.Usage()), tokens)
		}
	}
}

func TestAReplyInAnUnknownEncodingIsWithheld(t *testing.T) {
	r := newRig(t, Caps{CostUSD: 5}, func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Content-Encoding"] = []string{"identity", "other"}
		_, _ = io.WriteString(w, reply100)
	})
	for range maxUnreported + 1 {
		expect(t, "status", r.chat(), http.StatusBadGateway)
	}
	r.wantStopped(event.ReasonMaxCost)
}

// giveUp starts a call, and hangs up once nothing else can happen.
func (r *rig) giveUp(body string) {
	conn := r.write("POST /chat", withToken, body)
	go func() { _, _ = io.Copy(io.Discard, conn) }()
	synctest.Wait()
	_ = conn.Close()
}

// fails has the first n calls go as fault says, and answers the rest.
func fails(n int32, fault http.HandlerFunc) http.HandlerFunc {
	var calls atomic.Int32
	return func(w http.ResponseWriter, request *http.Request) {
		if calls.Add(1) <= n {
			fault(w, request)
		} else {
			_, _ = io.WriteString(w, stream(messageStart, `{"usage":{"output_tokens":40}}`))
		}
	}
}

// hangs sends text at once and then at each interval, and never ends.
func hangs(text string, interval time.Duration) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		for request.Context().Err() == nil {
			if text != "" {
				_, _ = io.WriteString(w, text)
				w.(http.Flusher).Flush()
			}
			select {
			case <-request.Context().Done():
			case <-time.After(interval):
			}
		}
	}
}

func TestCallsThatWereGivenUpFreeTheirPlaces(t *testing.T) {
	for caps, places := range map[Caps]int32{{CostUSD: 5}: MaxInFlight, {Turns: 2}: 2, {}: maxRequests} {
		for _, c := range []struct {
			fault http.HandlerFunc
			wait  time.Duration
		}{
			{hangs("", time.Hour), silenceLimit},
			{hangs(stream(messageStart), time.Hour), silenceLimit},
			{hangs(stream(`{"type":"ping"}`), time.Second), abandonLimit},
		} {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, caps, fails(places, c.fault), speaking(anthropic))
				for range places {
					r.giveUp(`{"model":"m"}`)
				}
				start := time.Now()
				expect(t, "the next call", r.chat(), http.StatusOK)
				expect(t, "its wait", time.Since(start), c.wait)
				expect(t, "excess", r.meter.Excess(), nil)
			})
		}
	}
}

func TestACallThatIsStillAwaitedKeepsItsPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, Caps{Turns: 1}, hangs("", time.Hour))
		r.write("POST /chat", withToken, "{}")
		r.write("POST /chat", withToken, "{}")
		time.Sleep(2 * abandonLimit)
		expect(t, "calls", r.calls(), 1)
	})
}

func TestACallThatWasGivenUpIsHeardOutWhileItsPlaceIsNotNeeded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, Caps{CostUSD: 5}, func(w http.ResponseWriter, _ *http.Request) {
			time.Sleep(2 * abandonLimit)
			_, _ = io.WriteString(w, reply100)
		})
		r.giveUp("{}")
		time.Sleep(3 * abandonLimit)
		expect(t, "tokens", Tokens(r.meter.Usage()), 100)
	})
}

func TestGivingCallsUpIsNoWayPastACap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, Caps{Tokens: 100}, hangs("", time.Hour), speaking(anthropic))
		for range MaxInFlight {
			r.giveUp(`{"system":` + text300 + `}`)
		}
		expect(t, "the next call", r.chat(), http.StatusPaymentRequired)
		expect(t, "warned", r.warned("estimate"), true)
	})
}

func TestTheAnswerThatCrossesACapGetsTimeToBePrinted(t *testing.T) {
	for _, callsAgain := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			var stops atomic.Int32
			r := newRig(t, Caps{CostUSD: 0.5}, says(reply100), func(c *Config) { c.Meter.Stop = func(Excess) { stops.Add(1) } })
			r.chat()
			time.Sleep(answerTime - time.Second)
			expect(t, "stops while it prints", stops.Load(), 0)
			r.wantStopped(event.ReasonMaxCost)
			if callsAgain {
				expect(t, "the next call", r.chat(), http.StatusPaymentRequired)
				expect(t, "stops at the next call", stops.Load(), 1)
			}
			time.Sleep(answerTime)
			expect(t, "stops in the end", stops.Load(), 1)
		})
	}
}

func TestFaultsInALongConversationAreEstimatedAtTheCachePrice(t *testing.T) {
	whole := stream(`{"type":"response.completed","response":{"usage":{"input_tokens":100000,"input_tokens_details":{"cached_tokens":99000},"output_tokens":1}}}`)
	var calls atomic.Int32
	r := newRig(t, Caps{CostUSD: 5}, func(w http.ResponseWriter, req *http.Request) {
		reply := stream(created, `{"delta":"Hi"}`, failed)
		if calls.Add(1) == 1 {
			reply = whole
		}
		says(reply)(w, req)
	}, speaking(responses))
	r.meter.Prices = nil
	for range 5 {
		r.send("POST /chat", withToken, `{"model":"unpriced","input":"`+strings.Repeat("abc", 100_000)+`"}`)
	}
	expect(t, "calls and excess", fmt.Sprint(calls.Load(), r.meter.Excess()), "5 <nil>")
}
