package wire

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"slices"

	paddockpb "github.com/paddock-run/paddock/plugin/proto"
)

const (
	maxChunk = 1 << 20
	// batchSize joins small events into one message without costing each run much memory.
	batchSize = 32 << 10
)

// Sender is the sending half of a gRPC stream of chunks.
type Sender interface{ Send(*paddockpb.Chunk) error }

// Receiver is the receiving half.
type Receiver interface {
	Recv() (*paddockpb.Chunk, error)
}

// NewWriter turns bytes into chunks. The caller flushes it.
func NewWriter(stream Sender) *bufio.Writer { return bufio.NewWriterSize(writer{stream}, batchSize) }

type writer struct{ stream Sender }

func (w writer) Write(p []byte) (int, error) {
	written := 0
	for piece := range slices.Chunk(p, maxChunk) {
		// gRPC may look at a message after Send returns.
		if err := w.stream.Send(&paddockpb.Chunk{Data: bytes.Clone(piece)}); err != nil {
			return written, err
		}
		written += len(piece)
	}
	return written, nil
}

// SendJSON sends one value, and a newline.
func SendJSON(stream Sender, value any) error { return json.NewEncoder(writer{stream}).Encode(value) }

// NewReader joins chunks.
func NewReader(stream Receiver) io.Reader { return &reader{stream: stream} }

type reader struct {
	stream Receiver
	rest   []byte
}

func (r *reader) Read(p []byte) (int, error) {
	for len(r.rest) == 0 {
		chunk, err := r.stream.Recv()
		if err != nil {
			return 0, err
		}
		r.rest = chunk.GetData()
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}
