package cli

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/go-units"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/text/termtext"
	"github.com/paddock-run/paddock/netpolicy"
)

const (
	labelWidth   = 9
	summaryWidth = 160
	maxWanted    = 50
	// maxDecisions bounds the memory of hosts already shown. Past it, new ones can repeat.
	maxDecisions = 10_000
)

// printer shows one event.
type printer func(event.Event) error

func printJSON(e event.Event) error {
	line, err := e.MarshalJSON()
	if err == nil {
		_, err = os.Stdout.Write(append(termtext.JSON(line), '\n'))
	}
	return err
}

// transcript prints events for a person. A label starts each entry and nothing
// else starts in its column, so a harness cannot pass its text off as paddock's.
// That is why it wraps lines itself on a terminal.
type transcript struct {
	out      io.Writer
	err      error
	adapter  string // as `paddock run` takes it
	dir      string // where the adapter is looked for; empty for the current directory
	launched bool
	calls    openCalls
	decided  map[string]bool // the egress entries shown
	wanted   []string        // --allow flags for the hosts that were refused

	said     string // the last whole message
	streamed bool   // the last message came in deltas
	// A message in deltas is open until the next entry. On a terminal its last row is held, as the next word may not fit.
	open               bool
	openLabel, openRow string
}

func (t *transcript) print(e event.Event) error {
	switch body := e.Body.(type) {
	case *event.Progress:
		t.entry(body.Phase, describeProgress(body))
	case *event.Started:
		t.launched, t.adapter = true, cmp.Or(t.adapter, body.Kind)
		t.entry("started", fmt.Sprintf("%s%s on %s, run %s", body.Kind, aside(body.Ref), body.Runtime, e.RunID))
	case *event.Message:
		t.message(body)
	case *event.ToolCall:
		t.endMessage()
		t.tools(t.calls.note(e.Source, *body))
	case *event.Egress:
		t.egress(body)
	case *event.ApprovalRequested:
		t.entry("asks", "approval for "+termtext.Line(body.Capability, summaryWidth))
	case *event.ApprovalResponse:
		t.entry("answer", map[bool]string{true: "granted", false: "refused"}[body.Granted]+aside(termtext.Line(body.Responder, summaryWidth)))
	case *event.InputRequested:
		t.entry("asks", body.Question)
	case *event.InputResponse:
		t.entry("answer", termtext.Line(body.Answer, summaryWidth)+aside(termtext.Line(body.Responder, summaryWidth)))
	case *event.Warning:
		t.entry(map[event.Source]string{event.FromPaddock: "warning", event.FromHarness: "notice"}[e.Source], body.Text)
	case *event.Result:
		t.tools(t.calls.takeAll())
		// The detail of a run that never launched is the command's error, and is printed as one.
		if t.launched || body.Status != event.Failure {
			t.summary(e.RunID, body)
		}
	}
	return t.err
}

func (t *transcript) tools(calls []event.ToolCall) {
	for _, call := range calls {
		t.entry(cmp.Or(call.Status, "tool"), describeCall(call))
	}
}

func describeCall(call event.ToolCall) string {
	return termtext.Line(call.Tool+" "+call.InputSummary, summaryWidth)
}

func (t *transcript) egress(e *event.Egress) {
	destination := e.Host
	if e.Port != 0 {
		destination = net.JoinHostPort(e.Host, strconv.Itoa(e.Port))
	}
	label, text := map[bool]string{true: "allowed", false: "refused"}[e.Allowed], destination+aside(e.Reason)
	if e.Brokered {
		text = destination + aside("the model's provider, which is reached only through the key broker")
	}
	if t.decided[label+text] {
		return
	}
	if t.decided == nil {
		t.decided = map[string]bool{}
	}
	if len(t.decided) < maxDecisions {
		t.decided[label+text] = true
	}
	t.entry(label, text)
	if e.Reason != netpolicy.ReasonNotListed || e.Brokered || len(t.wanted) == maxWanted {
		return
	}
	if flag := allowFlag(e.Host, e.Port); flag != "" && !slices.Contains(t.wanted, flag) {
		t.wanted = append(t.wanted, flag)
	}
}

func describeProgress(step *event.Progress) string {
	if (step.Phase == "pull" || step.Phase == "push") && step.Total > 0 {
		return fmt.Sprintf("%s (%s of %s)", step.Detail, units.HumanSize(float64(step.Current)), units.HumanSize(float64(step.Total)))
	}
	return step.Detail
}

func aside(text string) string {
	if text == "" {
		return ""
	}
	return " (" + text + ")"
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func (t *transcript) message(m *event.Message) {
	if m.Role == "user" {
		return
	}
	t.tools(t.calls.takeUnanswerable())
	t.said, t.streamed = m.Text, m.Delta
	if !m.Delta {
		t.entry("agent", m.Text)
		return
	}
	if !t.open {
		t.open, t.openLabel = true, "agent"
	}
	s := styleOf(t.out)
	if s.columns == 0 {
		if t.openLabel != "" {
			t.write(margin(s, t.openLabel))
		}
		t.openLabel = ""
		t.write(strings.ReplaceAll(termtext.Block(m.Text), "\n", "\n"+margin(s, "")))
		return
	}
	rows := termtext.Wrap(t.openRow+termtext.Block(m.Text), s.beside(labelWidth))
	for _, row := range rows[:len(rows)-1] {
		t.write(margin(s, t.openLabel) + row + "\n")
		t.openLabel = ""
	}
	t.openRow = rows[len(rows)-1]
}

func (t *transcript) endMessage() {
	if !t.open {
		return
	}
	row := t.openRow
	t.open, t.openRow = false, ""
	if s := styleOf(t.out); s.columns == 0 {
		t.write("\n")
	} else if row != "" {
		t.rows(t.openLabel, termtext.Wrap(row, s.beside(labelWidth)))
	}
}

// entry takes any text, and prints nothing if it is empty.
func (t *transcript) entry(label, text string) {
	if text = strings.TrimSpace(text); text != "" {
		t.rows(label, termtext.Wrap(termtext.Block(text), styleOf(t.out).beside(labelWidth)))
	}
}

// rows takes only text that is safe already.
func (t *transcript) rows(label string, rows []string) {
	t.endMessage()
	var text strings.Builder
	s := styleOf(t.out)
	for _, row := range rows {
		text.WriteString(margin(s, label) + row + "\n")
		label = ""
	}
	t.write(text.String())
}

func margin(s style, label string) string {
	return s.paint(cmp.Or(labelColors[label], faint), label) + strings.Repeat(" ", max(0, labelWidth-len(label)))
}

func (t *transcript) write(text string) {
	if t.err == nil {
		_, t.err = io.WriteString(t.out, text)
	}
}
