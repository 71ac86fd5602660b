// Package attach reads the framing in which Docker and Podman send a container's stdout and stderr.
//
// Docker's own stdcopy does not fit: it holds a whole frame in memory, of up to 4 GiB, and takes a stream that is
// cut inside a frame for one that has ended.
package attach

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/paddock-run/paddock/internal/streams"
)

// A frame's header is its kind, three zeros and a big-endian length.
const (
	headerSize = 8
	kindStdout = 1
	kindStderr = 2
	kindEngine = 3 // an error of the engine's own
)

const (
	bufferSize = 64 << 10
	// drainLimit is above what an engine can still hold of a process that has ended.
	drainLimit = 16 << 20
)

// Stream is a container's stdin and stdout. Reading it also collects the end of stderr.
type Stream struct {
	io.WriteCloser
	stderr streams.Tail

	mu      sync.Mutex // held while reading
	frames  *bufio.Reader
	left    int64 // of the current stdout frame
	err     error
	drained bytes.Buffer
}

// New makes a Stream of the two halves of an attach connection. Closing w must close both.
func New(r io.Reader, w io.WriteCloser) *Stream {
	return &Stream{WriteCloser: w, frames: bufio.NewReaderSize(r, bufferSize)}
}

// Read reads stdout.
func (s *Stream) Read(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.drained.Len() > 0 || len(p) == 0 {
		return s.drained.Read(p)
	}
	return s.read(p)
}

// Drain reads to the end once the process has ended, so that stderr is complete
// even if nobody is reading. What it finds of stdout is kept for Read.
func (s *Stream) Drain() {
	chunk := make([]byte, bufferSize)
	for more := true; more; {
		s.mu.Lock()
		n, err := s.read(chunk)
		s.drained.Write(chunk[:n])
		more = err == nil && s.drained.Len() < drainLimit
		s.mu.Unlock()
	}
}

// Stderr returns the last few kilobytes of stderr read so far.
func (s *Stream) Stderr() string { return s.stderr.String() }

func (s *Stream) read(p []byte) (n int, err error) {
	for s.left == 0 && s.err == nil {
		s.err = s.next()
	}
	if s.err != nil {
		return 0, s.err
	}
	n, err = s.frames.Read(p[:min(int64(len(p)), s.left)])
	s.left -= int64(n)
	s.err = cutShort(err)
	return n, s.err
}

// next reads a header, and with it any frame that is not stdout.
func (s *Stream) next() error {
	var header [headerSize]byte
	if _, err := io.ReadFull(s.frames, header[:]); err != nil {
		return err
	}
	kind, size := header[0], int64(binary.BigEndian.Uint32(header[4:]))
	switch kind {
	case kindStdout:
		s.left = size
		return nil
	case kindStderr, kindEngine:
		_, err := io.CopyN(&s.stderr, s.frames, size)
		return cutShort(err)
	}
	return fmt.Errorf("the engine sent a frame of unknown kind %d", kind)
}

func cutShort(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
