package interpret_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/paddock-run/paddock/adapters/interpret"
	"github.com/paddock-run/paddock/engine/event"
)

func said(text string) string { return `harness message {"role":"assistant","text":"` + text + `"}` }

func TestOrdinaryNoise(t *testing.T) {
	run(t, chat, "\ufeff{\"say\":\"a\"}\r", "", "\r", "npm WARN", `{"say":"cut`, `{"say":"x"} tail`, `[1]`, " {\"say\":\"b\xff\"}").
		want(t, said("a"), said("b\ufffd"))
	run(t, chat+"stream: {retain_raw: true}", "plain\r", " ", `{"say":1}`).
		want(t, `harness raw {"line":"plain"}`, `harness raw {"line":"{\"say\":1}"}`, said("1"))
}

func TestLongLine(t *testing.T) {
	const head, limit = `{"say":"a"}`, 64 << 20
	fits := head + strings.Repeat(" ", limit-len(head))
	record(compile(t, chat), interpret.Carry{}).feed(t, fits[:9], fits[9:], "\n", fits, " ", " \n", `{"say":"b"}`).want(t,
		said("a"),
		`paddock warning {"text":"dropped a line of 67108866 bytes from the harness; the limit is 64 MiB"}`,
		said("b"))
}

func TestNesting(t *testing.T) {
	nested := func(n int) string { return `{"say":"a","x":` + strings.Repeat("[", n) + strings.Repeat("]", n) + "}" }
	run(t, chat, nested(999), nested(1000), `{"say":"b","x":"\"`+strings.Repeat("[", 2000)+`"}`).want(t,
		said("a"),
		`paddock warning {"text":"dropped a line of 2016 bytes from the harness: it nests more than 1000 levels deep"}`,
		said("b"))
}

func TestUnsafeSessionIDs(t *testing.T) {
	for _, id := range []string{"--yolo", `a\nb`, strings.Repeat("a", 257)} {
		line := `{"session":"` + id + `"}`
		r := run(t, chat, `{"session":"good"}`, line, line)
		same(t, "session", r.SessionID(), "good")
		same(t, "a session event and one warning", len(r.lines), 2)
	}
}

func TestBounds(t *testing.T) {
	var lines []string
	for i := range 10000 {
		lines = append(lines, fmt.Sprintf(`{"t":"call","name":"sh","id":%d}`, i), fmt.Sprintf(`{"t":"file","path":%d}`, i/2))
	}
	for range 20 {
		lines = append(lines, `{"delta":"`+strings.Repeat("x", 1<<20)+`"}`)
	}
	r := run(t, chat, append(lines, `{"t":"end","status":"success"}`,
		`{"t":"outcome","id":9000}`, `{"t":"outcome","id":0}`,
		`{"t":"call","input":"`+strings.Repeat("é ", 675)+`sk-`+strings.Repeat("secret", 9)+`"}`)...)
	result := r.Result(interpret.Ending{})
	same(t, "answer", len(result.Output), 16<<20)
	same(t, "artifacts", len(result.Artifacts), 4096)
	same(t, "last artifact", result.Artifacts[4095].Path, "4095")
	last := r.bodies[len(r.bodies)-3:]
	same(t, "a recent call's tool", last[0].(*event.ToolCall).Tool, "sh")
	same(t, "a forgotten call's tool", last[1].(*event.ToolCall).Tool, "")
	same(t, "summary", last[2].(*event.ToolCall).InputSummary, strings.Repeat("é ", 675)+"…")
}

const (
	claudeAdapter = "../bundled/claude-code.yaml"
	claudeCapture = "../../testdata/captures/claude-code/success.jsonl"
)

func (r *recording) outcome() string {
	return fmt.Sprint(r.lines, r.Turns(), toJSON(r.Carry()), toJSON(r.Result(interpret.Ending{})))
}

func TestAnySplitGivesTheSameEvents(t *testing.T) {
	spec := parse(t, read(t, claudeAdapter))
	spec.RetainRaw = true
	p, err := interpret.Compile(spec)
	must(t, err)
	stream := "\ufeffnoise é\r\n\n" + strings.TrimSpace(read(t, claudeCapture))
	whole := record(p, interpret.Carry{}).feed(t, stream)
	same(t, "turns", whole.Turns(), 3)
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var pieces []string
		for rest, most := stream, 2<<random.IntN(13); rest != ""; {
			n := min(len(rest), random.IntN(most))
			pieces, rest = append(pieces, rest[:n]), rest[n:]
		}
		same(t, "outcome", record(p, interpret.Carry{}).feed(t, pieces...).outcome(), whole.outcome())
	}
}

func TestReadFromGivesTheEventsOfWrite(t *testing.T) {
	spec := parse(t, read(t, claudeAdapter))
	spec.RetainRaw = true
	p, err := interpret.Compile(spec)
	must(t, err)
	stream := strings.Repeat(read(t, claudeCapture)+strings.Repeat("{}\nnoise\n\n", 200), 30) + `{"type":"system","session_id":"last"}`
	r := record(p, interpret.Carry{})
	n, err := r.ReadFrom(io.MultiReader(strings.NewReader(stream), iotest.ErrReader(io.ErrUnexpectedEOF)))
	same(t, "count and error", fmt.Sprint(n, err), fmt.Sprint(len(stream), io.ErrUnexpectedEOF))
	same(t, "outcome", r.feed(t).outcome(), record(p, interpret.Carry{}).feed(t, stream).outcome())
}

func FuzzStream(f *testing.F) {
	f.Add(`{"session":"s","say":"a"}`+"\n"+`{"t":"call","id":1,"input":{"a":[1]}}`+"\n"+`{"t":"outcome","id":1}`, uint(9))
	f.Add(`{"t":"usage","in":1e999,"usd":"NaN","scope":"process"}`+"\r\n"+`{"models":[{"in":-1},{"in":3}]}`, uint(40))
	f.Add(`{"delta":"\ud800"}`+"\n"+`{"t":"end","status":"failure","error":"429","after":1,"usd":2}`, uint(3))
	p := compile(f, chat)
	f.Fuzz(func(t *testing.T, stream string, at uint) {
		at %= uint(len(stream) + 1)
		whole := record(p, interpret.Carry{}).feed(t, stream)
		same(t, "outcome", record(p, interpret.Carry{}).feed(t, stream[:at], stream[at:]).outcome(), whole.outcome())
		for _, body := range whole.bodies {
			if u, ok := body.(*event.Usage); ok && (u.InputTokens < 0 || u.CostUSD != nil && *u.CostUSD < 0) {
				t.Errorf("negative usage: %s", toJSON(u))
			}
		}
		r := whole.Result(interpret.Ending{})
		same(t, "only a success has no reason", r.Reason == "", r.Status == event.Success)
	})
}

func BenchmarkClaudeCode(b *testing.B) {
	in := compile(b, read(b, claudeAdapter)).New(interpret.Options{})
	stream := []byte(read(b, claudeCapture))
	b.SetBytes(int64(len(stream)))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := in.Write(stream); err != nil {
			b.Fatal(err)
		}
	}
}
