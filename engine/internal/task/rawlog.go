package task

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/internal/sandbox"
	"github.com/paddock-run/paddock/engine/internal/verdict"
	"github.com/paddock-run/paddock/internal/link"
	"github.com/paddock-run/paddock/internal/state/runstore"
	"github.com/paddock-run/paddock/internal/streams"
	"github.com/paddock-run/paddock/internal/text/redact"
)

// ending is how a process ended, with the end of its stderr.
type ending struct {
	sandbox.Exit
	stderr string
}

// output says where a process's output goes.
type output struct {
	stdout     io.Writer
	stderrLine func(string) // may be nil
	// answered says that silence is no stall. It may be nil.
	answered func() bool
}

// read passes on a process's output, with secrets masked, until the process ends. It stops the run if that output stalls.
func (t *Task) read(sb *sandbox.Sandbox, p *sandbox.Process, to output) ending {
	limit := time.Duration(t.plan.Options.IdleTimeout)
	idle := time.NewTimer(limit)
	p.Attend(func() { t.stopWhenIdle(p, idle, to.answered) })

	var stderr streams.Tail
	lines := lineWriter{each: to.stderrLine}
	keep := func(text string) {
		_, _ = stderr.Write([]byte(text))
		lines.write(text)
	}
	masked := redact.Stream{Set: &t.events.Secrets.Set} // before the tail is cut, which could halve a secret
	freshOut, freshErr := redact.Stream{Set: &t.fresh.Set}, redact.Stream{Set: &t.fresh.Set}
	exit := p.Wait(func(channel link.Channel, data []byte) {
		idle.Reset(limit)
		if !t.learnTokens(sb) {
			return
		}
		if channel == link.Stdout {
			_, _ = io.WriteString(to.stdout, freshOut.Next(string(data)))
		} else {
			keep(masked.Next(freshErr.Next(string(data))))
		}
	})
	_, _ = io.WriteString(to.stdout, freshOut.Flush())
	keep(masked.Next(freshErr.Flush()) + masked.Flush())
	lines.flush()
	return ending{Exit: exit, stderr: stderr.String()}
}

// stopWhenIdle does not count time spent waiting for the caller.
func (t *Task) stopWhenIdle(p *sandbox.Process, idle *time.Timer, answered func() bool) {
	limit := time.Duration(t.plan.Options.IdleTimeout)
	for {
		select {
		case <-p.Ended():
			return
		case <-idle.C:
		}
		quiet := t.events.SinceWaiting()
		if answered != nil && answered() {
			quiet = 0 // the exit grace ends it, and is no longer than the limit
		}
		if quiet >= limit {
			t.events.Stop.Stop(&verdict.Outcome{
				Status: event.Stalled, Reason: event.ReasonIdle, Detail: fmt.Sprintf("no output for %v; --idle-timeout sets the limit", limit),
			})
			return
		}
		idle.Reset(limit - quiet)
	}
}

// maxLineBytes is how much of a line of stderr is looked at.
const maxLineBytes = 1 << 10

// lineWriter calls each with every line that is not blank.
type lineWriter struct {
	each func(string)
	line []byte
}

func (w *lineWriter) write(text string) {
	for piece := range strings.Lines(text) {
		w.line = append(w.line, piece[:min(len(piece), maxLineBytes-len(w.line))]...)
		if strings.HasSuffix(piece, "\n") {
			w.flush()
		}
	}
}

func (w *lineWriter) flush() {
	if line := bytes.TrimSpace(w.line); len(line) > 0 && w.each != nil {
		w.each(string(line))
	}
	w.line = w.line[:0]
}

// maxRawBytes is how much of a harness's stdout is kept for one session, resumes included.
const maxRawBytes = 32_000_000

// rawLog keeps the harness's stdout as it was, but for secrets. Trouble with it only warns.
type rawLog struct {
	warn    func(format string, args ...any)
	file    *os.File // nil when nothing more is kept
	masked  redact.Stream
	room    int64
	midLine bool
}

func (h *harness) openRawLog() *rawLog {
	log := &rawLog{warn: h.events.Warn, masked: redact.Stream{Set: &h.events.Secrets.Set}, room: maxRawBytes - h.session.RawBytes}
	if h.plan.Options.NoRawLog {
		return log
	}
	var err error
	if log.file, err = os.OpenFile(h.events.Journal.Path(runstore.RawFile), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
		h.events.Warn("the raw stream is not kept: %v", err)
	}
	return log
}

func (l *rawLog) Write(p []byte) (int, error) {
	if l.file != nil && len(p) > 0 {
		l.midLine = p[len(p)-1] != '\n'
		l.keep(l.masked.Next(string(p)))
	}
	return len(p), nil
}

// endLine keeps one launch's last line apart from the next one's first.
func (l *rawLog) endLine() {
	if l.midLine {
		_, _ = l.Write([]byte("\n"))
	}
}

func (l *rawLog) keep(text string) {
	n, err := l.file.WriteString(text[:min(int64(len(text)), max(l.room, 0))])
	l.room -= int64(n)
	switch {
	case err != nil:
		l.warn("the rest of the raw stream is not kept: %v", err)
	case n < len(text):
		l.warn("the session's raw stream has reached %d MB, and the rest is not kept. The events are whole", maxRawBytes/1_000_000)
	default:
		return
	}
	_ = l.file.Close()
	l.file = nil
}

func (l *rawLog) close() {
	if l.file != nil {
		l.keep(l.masked.Flush())
	}
	_ = l.file.Close()
}
