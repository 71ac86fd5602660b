package runstore

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/tidwall/gjson"
)

// resultMark is in a result's line and in no other: inside a string the quotes would be escaped.
var resultMark = []byte(`"type":"result"`)

// envelopeBytes is enough of a line to hold its type.
const envelopeBytes = 160

// Reader reads a run's events while they are being written, by any process.
type Reader struct {
	run    *Run
	file   *os.File
	lines  *bufio.Reader
	offset int64
	seq    uint64 // of the last line read
	from   uint64
	closed bool // the run had ended before the last read
	ended  bool

	changed     chan struct{} // nil until the first Wait
	unsubscribe func()
}

// Read starts at the event whose seq is from. The caller closes the reader.
func (r *Run) Read(from uint64) (*Reader, error) {
	file, err := os.Open(r.Path(journalFile))
	if err != nil {
		return nil, r.Damaged(journalFile, err)
	}
	return &Reader{run: r, file: file, lines: bufio.NewReaderSize(file, 64<<10), from: from}, nil
}

// Next returns the next event's line. It returns nil when there is none yet, and io.EOF after the result.
// A line that is not the next event comes with an error, and reading can go on.
func (r *Reader) Next() ([]byte, error) {
	for !r.ended {
		// Half a line read earlier may since have been taken back and written over.
		if buffered, _ := r.lines.Peek(r.lines.Buffered()); bytes.IndexByte(buffered, '\n') < 0 {
			if err := r.rewind(); err != nil {
				return nil, err
			}
		}
		line, err := r.lines.ReadBytes('\n')
		isResult := bytes.Contains(line[:min(len(line), envelopeBytes)], resultMark)
		switch atEnd := errors.Is(err, io.EOF); {
		case atEnd && r.closed:
			return nil, r.run.Damaged(journalFile, fmt.Errorf("it ends after %d events, with no result", r.seq))
		case (atEnd || isResult) && r.run.Active():
			return nil, r.rewind()
		case atEnd:
			r.closed = true // the result may have come since, so look once more
			continue
		case err != nil:
			return nil, r.run.Damaged(journalFile, err)
		}
		r.offset += int64(len(line))
		r.seq++
		if r.ended = isResult; r.seq < r.from {
			continue
		}
		if !bytes.HasPrefix(line, fmt.Appendf(nil, `{"seq":%d,`, r.seq)) || !gjson.ValidBytes(line) {
			return line, r.run.Damaged(journalFile, fmt.Errorf("line %d is not event %[1]d", r.seq))
		}
		return line, nil
	}
	return nil, io.EOF
}

func (r *Reader) rewind() error {
	r.lines.Reset(r.file)
	_, err := r.file.Seek(r.offset, io.SeekStart)
	return err
}

// Wait blocks until Next may have more, the run's owner may have died, or ctx ends. It can return early.
// After each Wait the caller tries [Run.Adopt], since a run with no owner gets no more events.
func (r *Reader) Wait(ctx context.Context) error {
	store := r.run.store
	_, owned := store.owned.Load(r.run.ID)
	if r.changed == nil {
		r.changed = make(chan struct{}, 1)
		r.unsubscribe = store.notifier.subscribe(r.changed, !owned, r.run.Path(journalFile), r.run.activePath())
		return nil // an event may have come before the subscription
	}
	var poll <-chan time.Time
	if !owned {
		poll = time.After(ownerPoll)
	}
	return await(ctx, r.changed, poll)
}

// Close releases the file.
func (r *Reader) Close() error {
	if r.unsubscribe != nil {
		r.unsubscribe()
	}
	return r.file.Close()
}
