package main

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
	"github.com/paddock-run/paddock/internal/termtext"
	"github.com/paddock-run/paddock/netpolicy"
)

const (
	labelWidth   = 9
	summaryWidth = 160
	maxWanted    = 50
)

// printer shows one event.
type printer func(event.Event) error

func newPrinter(asJSON bool) printer {
	if asJSON {
		return printJSON
	}
	return (&transcript{out: os.Stdout}).print
}

func printJSON(e event.Event) error {
	line, err := e.MarshalJSON()
	if err == nil {
		_, err = os.Stdout.Write(append(termtext.JSON(line), '\n'))
	}
	return err
}

// transcript prints events for a person. A label starts each entry and nothing
// else starts in its column, so a harness cannot pass its text off as paddock's.
type transcript struct {
	out      io.Writer
	err      error
	midLine  bool // a delta left the line open
	launched bool
	said     string   // the last whole message
	streamed bool     // the last message came in deltas
	wanted   []string // --allow flags for the hosts that were refused
}

func (t *transcript) print(e event.Event) error {
	switch body := e.Body.(type) {
	case *event.Progress:
		t.entry(body.Phase, describeProgress(body))
	case *event.Started:
		t.launched = true
		t.entry("started", fmt.Sprintf("%s on %s, run %s", body.Kind, body.Runtime, e.RunID))
	case *event.Message:
		t.message(body)
	case *event.ToolCall:
		t.entry(cmp.Or(body.Status, "tool"), termtext.Line(body.Tool+" "+body.InputSummary, summaryWidth))
	case *event.Egress:
		t.egress(body)
	case *event.ApprovalRequested:
		t.entry("asks", "approval for "+termtext.Line(body.Capability, summaryWidth))
	case *event.ApprovalResponse:
		t.entry("answer", map[bool]string{true: "granted", false: "refused"}[body.Granted]+aside(termtext.Line(body.Responder, summaryWidth)))
	case *event.InputRequested:
		t.entry("asks", body.Question)
	case *event.Artifact:
		if e.Source == event.FromPaddock {
			t.entry("changed", termtext.Line(body.Path, summaryWidth))
		}
	case *event.Warning:
		t.entry(map[event.Source]string{event.FromPaddock: "warning", event.FromHarness: "notice"}[e.Source], body.Text)
	case *event.Result:
		// The detail of a run that never launched is the command's error, and is printed as one.
		if t.launched || body.Status != event.Failure {
			t.summary(e.RunID, body)
		}
	}
	return t.err
}

func (t *transcript) egress(e *event.Egress) {
	destination := e.Host
	if e.Port != 0 {
		destination = net.JoinHostPort(e.Host, strconv.Itoa(e.Port))
	}
	t.entry(map[bool]string{true: "allowed", false: "refused"}[e.Allowed], destination+aside(e.Reason))
	if e.Reason != netpolicy.ReasonNotListed || len(t.wanted) == maxWanted {
		return
	}
	if flag := allowFlag(e.Host, e.Port); flag != "" && !slices.Contains(t.wanted, flag) {
		t.wanted = append(t.wanted, flag)
	}
}

func describeProgress(step *event.Progress) string {
	if step.Phase == "pull" && step.Total > 0 {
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

func (t *transcript) message(m *event.Message) {
	if m.Role == "user" {
		return
	}
	t.said, t.streamed = m.Text, m.Delta
	switch {
	case !m.Delta:
		t.entry("agent", m.Text)
	case t.midLine:
		t.write(indent(m.Text))
	default:
		t.write(fmt.Sprintf("%-*s%s", labelWidth, "agent", indent(m.Text)))
		t.midLine = true
	}
}

func (t *transcript) summary(run string, result *event.Result) {
	// Some harnesses give their answer only in the result.
	if answer := strings.TrimSpace(result.Output); !t.streamed && answer != strings.TrimSpace(t.said) && answer != result.Detail {
		t.entry("agent", answer)
	}
	t.entry("result", string(result.Status)+aside(string(result.Reason)))
	t.entry("", result.Detail)
	t.entry("stderr", result.StderrTail)
	t.entry("usage", describeUsage(result.Usage))
	if len(t.wanted) > 0 {
		t.entry("refused", "to allow these hosts, if you trust them: "+strings.Join(t.wanted, " "))
	}
	changes := result.Changes
	if changes == nil {
		return
	}
	for _, left := range changes.LeftOut {
		t.entry("left out", termtext.Line(left.Path, summaryWidth)+aside(left.Reason))
	}
	for _, flagged := range changes.Flagged {
		t.entry("review", termtext.Line(flagged.Path, summaryWidth)+aside(flagged.Reason))
	}
	if changes.Files == 0 {
		t.entry("diff", "no file changed")
		return
	}
	t.entry("diff", fmt.Sprintf("%s, +%d -%d: paddock diff %s | git apply", count(changes.Files, "file"), changes.Insertions, changes.Deletions, run))
}

func describeUsage(usage event.Usage) string {
	var parts []string
	if in, out := usage.InputTokens+usage.CachedTokens+usage.CacheWriteTokens, usage.OutputTokens+usage.ReasoningTokens; in+out > 0 {
		parts = append(parts, fmt.Sprintf("%d tokens in, %d out", in, out))
	}
	if usage.CostUSD != nil {
		parts = append(parts, fmt.Sprintf("$%.4f", *usage.CostUSD))
	}
	return strings.Join(parts, ", ")
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// entry prints nothing for empty text.
func (t *transcript) entry(label, text string) {
	if text = strings.TrimSpace(text); text == "" {
		return
	}
	if t.midLine {
		t.write("\n")
		t.midLine = false
	}
	t.write(fmt.Sprintf("%-*s%s\n", labelWidth, label, indent(text)))
}

func indent(text string) string {
	return strings.ReplaceAll(termtext.Block(text), "\n", "\n"+strings.Repeat(" ", labelWidth))
}

func (t *transcript) write(text string) {
	if t.err == nil {
		_, t.err = io.WriteString(t.out, text)
	}
}
