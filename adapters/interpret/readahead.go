package interpret

import (
	"io"

	"github.com/paddock-run/paddock/internal/errs/panics"
)

// A batch ends at this many lines, or with the read that it came from.
const (
	batchLines = 128
	readSize   = 128 << 10
	batches    = 4
)

// ReadFrom is Write for all of r. It is faster, since it parses lines on another core before their turn.
func (in *Interpreter) ReadFrom(r io.Reader) (n int64, err error) {
	full, empty := make(chan []parsed, batches), make(chan []parsed, batches)
	for range batches {
		empty <- make([]parsed, 0, batchLines)
	}
	go func() {
		defer close(full)
		ahead := &readAhead{lines: &in.lines, program: in.program, full: full, empty: empty, batch: <-empty}
		err = panics.Catch(func() (err error) {
			n, err = io.CopyBuffer(ahead, struct{ io.Reader }{r}, make([]byte, readSize)) // hides WriteTo, and its smaller buffer
			return err
		})
	}()
	for batch := range full {
		for i := range batch {
			in.take(&batch[i])
		}
		empty <- batch[:0]
	}
	return n, err
}

type readAhead struct {
	lines       *splitter
	program     *Program
	batch       []parsed
	full, empty chan []parsed
}

func (a *readAhead) Write(p []byte) (int, error) {
	a.lines.split(p, func(data []byte, size int64) {
		a.batch = a.batch[:len(a.batch)+1]
		if a.batch[len(a.batch)-1].parse(a.program, data, size); len(a.batch) == batchLines {
			a.handOver()
		}
	})
	if len(a.batch) > 0 {
		a.handOver()
	}
	return len(p), nil
}

func (a *readAhead) handOver() {
	a.full <- a.batch
	a.batch = <-a.empty
}
