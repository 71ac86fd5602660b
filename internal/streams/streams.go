// Package streams copies a byte stream, or keeps the end of one. Init uses it, so it imports only the basics.
package streams

import (
	"errors"
	"io"
	"sync"
)

const (
	idleBuffer = 16 << 10
	bulkBuffer = 256 << 10
)

var bulkBuffers = sync.Pool{New: func() any { return new([bulkBuffer]byte) }}

// ErrWrite says that a copy failed at its destination, not at its source.
var ErrWrite = errors.New("the peer stopped reading")

// Copy passes on each read at once, until src ends. It holds a large buffer
// only while data comes in bulk, so that a quiet connection stays cheap.
func Copy(dst io.Writer, src io.Reader) error {
	small := make([]byte, idleBuffer)
	for {
		n, err := relay(dst, src, small)
		if n == idleBuffer && err == nil {
			large := bulkBuffers.Get().(*[bulkBuffer]byte)
			for n >= idleBuffer && err == nil {
				n, err = relay(dst, src, large[:])
			}
			bulkBuffers.Put(large)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func relay(dst io.Writer, src io.Reader, buf []byte) (int, error) {
	n, err := src.Read(buf)
	if n > 0 {
		if _, err := dst.Write(buf[:n]); err != nil {
			return n, ErrWrite
		}
	}
	return n, err
}

// TailBytes is how much a [Tail] keeps.
const TailBytes = 8 << 10

// Tail keeps the end of what is written to it. The zero value is ready, and safe for concurrent use.
type Tail struct {
	mu   sync.Mutex
	data []byte
}

// Write never fails.
func (t *Tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, p[max(0, len(p)-TailBytes):]...)
	t.data = t.data[max(0, len(t.data)-TailBytes):]
	return len(p), nil
}

// String may begin in the middle of a character.
func (t *Tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.data)
}
