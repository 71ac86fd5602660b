// Package streams copies a byte stream, or keeps the end of one. Init uses it, so it imports only the basics.
package streams

import (
	"errors"
	"io"
	"sync"

	"github.com/paddock-run/paddock/internal/errs/panics"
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

// Duplex is a connection whose two directions end separately.
type Duplex interface {
	io.ReadWriteCloser
	CloseWrite() error
}

// Splice joins two connections until both directions have ended. The caller closes them.
func Splice(near, far Duplex) {
	var outbound sync.WaitGroup
	var bug error
	outbound.Go(panics.Handle(func() {
		// After a failed write the reply may still be on its way, so only this direction ends.
		if err := Copy(far, near); err != nil && !errors.Is(err, ErrWrite) {
			_ = far.Close()
		}
		_ = far.CloseWrite()
	}, func(err error) { bug = errors.Join(err, far.Close()) }))
	if Copy(near, far) != nil {
		_ = far.Close()
		_ = near.Close()
	}
	_ = near.CloseWrite()
	if outbound.Wait(); bug != nil {
		panic(bug) // in the caller's goroutine, which knows what to stop
	}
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
