package engine

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/report/tracing"
	"github.com/paddock-run/paddock/internal/state/runstore"
	"github.com/paddock-run/paddock/internal/text/redact"
)

// recorder is the one way into a run's journal, so nothing gets there unscrubbed.
type recorder struct {
	journal *runstore.Journal
	scrub   *redact.Set
	onFault func(*outcome)
	trace   *tracing.Run // nil in a recovery
	// forgotten are the secrets of the plugin that died, in a recovery.
	forgotten []fingerprint

	mu        sync.Mutex
	deltas    redact.Stream // a secret can be split between two deltas
	deltaRole string
	fault     *outcome // why events are no longer kept
}

func newRecorder(journal *runstore.Journal, secrets *redact.Set, onFault func(*outcome)) *recorder {
	return &recorder{journal: journal, scrub: secrets, onFault: onFault, deltas: redact.Stream{Set: secrets}}
}

// emit takes over body.
func (r *recorder) emit(source event.Source, body event.Body) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch b := body.(type) {
	case *event.Message:
		if !b.Delta || b.Role != r.deltaRole {
			r.flushDeltas()
		}
		if b.Delta {
			r.deltaRole = b.Role
			if b.Text = r.deltas.Next(b.Text); b.Text == "" {
				return
			}
		}
	case *event.ToolCall:
		r.flushDeltas()
		b.InputSummary = r.trimCut(b.InputSummary)
	case *event.Warning:
		b.Text = r.trimCut(b.Text)
	}
	r.append(source, body)
}

// trimCut drops the start of a secret from the end of a text that the interpreter cut, which knows no secrets.
func (r *recorder) trimCut(text string) string {
	if kept, isCut := strings.CutSuffix(text, "…"); isCut {
		return (&redact.Stream{Set: r.scrub}).Next(kept) + "…"
	}
	return text
}

func (r *recorder) warn(format string, args ...any) {
	r.emit(event.FromPaddock, &event.Warning{Text: fmt.Sprintf(format, args...)})
}

func (r *recorder) flushDeltas() {
	if held := r.deltas.Flush(); held != "" {
		r.append(event.FromHarness, &event.Message{Role: r.deltaRole, Text: held, Delta: true})
	}
}

// append stops the run at the first event that cannot be kept: a stream with a hole in it would mislead.
func (r *recorder) append(source event.Source, body event.Body) {
	if r.fault != nil {
		return
	}
	r.scrub.Value(body)
	err := r.journal.Append(source, body)
	if err == nil {
		r.trace.Observe(source, body)
		return
	}
	if errors.Is(err, runstore.ErrFull) {
		r.fault = failed(event.ReasonOutputLimit, err)
	} else {
		r.fault = failed(event.ReasonDisk, fmt.Errorf("events could not be stored: %w", err))
	}
	r.onFault(r.fault)
}

// finish writes the result and gives up the run. If that fails, recovery writes one later.
func (r *recorder) finish(result *event.Result) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.flushDeltas()
	if r.fault != nil && result.Status == event.Success {
		r.fault.apply(result) // it came too late to stop the harness
	}
	result.Detail = r.trimCut(result.Detail)
	r.scrub.Value(result)
	r.trace.Observe(event.FromPaddock, result)
	_ = os.Remove(r.journal.Path(fingerprintsFile))
	if err := r.journal.Append(event.FromPaddock, result); err != nil && len(result.Output) > tailBytes {
		result.Output = ""
		failed(event.ReasonDisk, fmt.Errorf("the harness's answer could not be stored: %w", err)).apply(result)
		_ = r.journal.Append(event.FromPaddock, result)
	}
	_ = r.journal.Close()
}

// tailBytes is how much of stderr a result keeps.
const tailBytes = 8 << 10

// tail keeps the end of what is written to it.
type tail struct{ data []byte }

func (t *tail) Write(p []byte) (int, error) {
	t.data = append(t.data, p[max(0, len(p)-tailBytes):]...)
	t.data = t.data[max(0, len(t.data)-tailBytes):]
	return len(p), nil
}

func (t *tail) String() string { return string(t.data) }
