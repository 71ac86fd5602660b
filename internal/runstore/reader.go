package runstore

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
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
	skip   uint64
	ended  bool
}

// Read starts at the event whose seq is from. The caller closes the reader.
func (r *Run) Read(from uint64) (*Reader, error) {
	file, err := os.Open(r.Path(journalFile))
	if err != nil {
		return nil, err
	}
	return &Reader{run: r, file: file, lines: bufio.NewReaderSize(file, 64<<10), skip: max(from, 1) - 1}, nil
}

// Next returns the next event's line. It returns nil when there is none yet, and io.EOF after the result.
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
		if errors.Is(err, io.EOF) || isResult && r.run.Active() {
			return nil, r.rewind()
		} else if err != nil {
			return nil, err
		}
		r.offset += int64(len(line))
		r.ended = isResult
		if r.skip == 0 {
			return line, nil
		}
		r.skip--
	}
	return nil, io.EOF
}

func (r *Reader) rewind() error {
	r.lines.Reset(r.file)
	_, err := r.file.Seek(r.offset, io.SeekStart)
	return err
}

// Close releases the file.
func (r *Reader) Close() error { return r.file.Close() }
