package interpret

import (
	"cmp"

	"github.com/paddock-run/paddock/engine/event"
)

// Carry is what a later process of the same session needs in order to count
// only its own usage. Store it as JSON.
type Carry struct {
	SessionID string      `json:"session_id,omitempty"`
	Reported  event.Usage `json:"reported"` // the session's running totals
}

// Usage returns this process's totals, the sum of its usage events.
func (in *Interpreter) Usage() event.Usage { return in.meter.total.usage(in.meter.unit) }

// Carry returns the value for [Options.Carried] when this session is resumed.
func (in *Interpreter) Carry() Carry {
	return Carry{SessionID: in.meter.sessionID, Reported: in.meter.session.highest.usage("")}
}

// The quantities in a tally.
const (
	input = iota
	cached
	cacheWrite
	output
	reasoning
	amount
	cost
	quantities
)

// tally holds quantities from 0 to maxNumber.
type tally struct {
	n      [quantities]float64
	priced bool // the cost is known, even if it is zero
}

func (t *tally) add(more tally) {
	for i, n := range more.n {
		t.n[i] = min(t.n[i]+n, maxNumber)
	}
	t.priced = t.priced || more.priced
}

func (t *tally) usage(unit string) event.Usage {
	u := event.Usage{
		Unit:             unit,
		InputTokens:      int64(t.n[input]),
		CachedTokens:     int64(t.n[cached]),
		CacheWriteTokens: int64(t.n[cacheWrite]),
		OutputTokens:     int64(t.n[output]),
		ReasoningTokens:  int64(t.n[reasoning]),
		Amount:           t.n[amount],
	}
	if t.priced {
		u.CostUSD = new(t.n[cost])
	}
	return u
}

// gauge turns a running total into increments.
type gauge struct {
	reading tally // summed over the current line, which may have an item for each model
	highest tally
}

func (g *gauge) settle() (gain tally) {
	for i, n := range g.reading.n {
		if n > g.highest.n[i] {
			gain.n[i], g.highest.n[i] = n-g.highest.n[i], n
		}
	}
	gain.priced = g.reading.priced
	g.highest.priced = g.highest.priced || gain.priced
	g.reading = tally{}
	return gain
}

type meter struct {
	total            tally
	unit             string
	session, process gauge
	sessionID        string
}

func (m *meter) carry(c Carry) {
	u := c.Reported
	m.sessionID = c.SessionID
	m.session.highest.n = [quantities]float64{
		float64(u.InputTokens), float64(u.CachedTokens), float64(u.CacheWriteTokens),
		float64(u.OutputTokens), float64(u.ReasoningTokens), u.Amount,
	}
	if u.CostUSD != nil {
		m.session.highest.n[cost], m.session.highest.priced = *u.CostUSD, true
	}
}

// enterSession starts from zero when the harness begins a new session instead of resuming.
func (m *meter) enterSession(id string) {
	if m.sessionID != "" && m.sessionID != id {
		m.session.highest = tally{}
	}
	m.sessionID = id
}

func (in *Interpreter) usage(f fields) {
	tokens := func(key string) float64 {
		n, _ := f.number(key)
		return float64(int64(n))
	}
	var t tally
	n := &t.n
	n[input], n[cached], n[cacheWrite] = tokens("input_tokens"), tokens("cached_tokens"), tokens("cache_write_tokens")
	n[output], n[reasoning] = tokens("output_tokens"), tokens("reasoning_tokens")
	n[amount], _ = f.number("amount")
	n[cost], t.priced = f.number("cost_usd")
	if f.flag("input_includes_cache") {
		n[input] = max(0, n[input]-n[cached]-n[cacheWrite])
	}
	if f.flag("output_includes_reasoning") {
		n[output] = max(0, n[output]-n[reasoning])
	}
	n[reasoning] = max(n[reasoning], tokens("total_tokens")-n[input]-n[cached]-n[cacheWrite]-n[output])

	unit := f.name("unit")
	in.meter.unit = cmp.Or(unit, in.meter.unit)
	switch f.text("running_total") {
	case "session":
		in.meter.session.reading.add(t)
	case "process":
		in.meter.process.reading.add(t)
	default:
		in.spend(t, unit, f.name("model"))
	}
}

func (in *Interpreter) settleTotals() {
	in.spend(in.meter.session.settle(), in.meter.unit, "")
	in.spend(in.meter.process.settle(), in.meter.unit, "")
}

// spend adds an increment to the totals, and emits it if it is news.
func (in *Interpreter) spend(gain tally, unit, model string) {
	before := in.meter.total
	if in.meter.total.add(gain); in.meter.total != before {
		usage := gain.usage(unit)
		usage.Model = model
		in.emit(&usage)
	}
}

// raiseCost takes the cost of the whole run, of which usage rules may have counted part.
func (in *Interpreter) raiseCost(usd float64) {
	in.settleTotals()
	gain := tally{priced: true}
	gain.n[cost] = max(0, usd-in.meter.total.n[cost])
	in.spend(gain, "", "")
}
