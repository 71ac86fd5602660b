package engine

import (
	"os"

	"github.com/paddock-run/paddock/internal/text/redact"
)

// maxRawBytes is how much of a harness's stdout is kept for one session, resumes included.
const maxRawBytes = 32_000_000

// rawLog keeps the harness's stdout as it was, but for secrets. Trouble with it only warns.
type rawLog struct {
	run     *run
	file    *os.File // nil when nothing more is kept
	masked  redact.Stream
	room    int64
	midLine bool
}

func (r *run) openRawLog() *rawLog {
	log := &rawLog{run: r, masked: redact.Stream{Set: &r.secrets}, room: maxRawBytes - r.session.RawBytes}
	if r.NoRawLog {
		return log
	}
	var err error
	if log.file, err = os.OpenFile(r.journal.Path(artifactFiles[refRaw]), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
		r.warn("the raw stream is not kept: %v", err)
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
		l.run.warn("the rest of the raw stream is not kept: %v", err)
	case n < len(text):
		l.run.warn("the session's raw stream has reached %d MB, and the rest is not kept. The events are whole", maxRawBytes/1_000_000)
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

// countRaw adds a run's raw stream to its session's total.
func countRaw(r *recorder) {
	info, err := os.Stat(r.journal.Path(artifactFiles[refRaw]))
	if err != nil || info.Size() == 0 {
		return
	}
	if session, err := r.journal.Session(); err == nil {
		session.RawBytes += info.Size()
		_ = r.journal.SaveSession(session) // at worst a resume keeps more than its share
	}
}
