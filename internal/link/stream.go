package link

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/yamux"
)

// maxMessage bounds a JSON message. An [Exec] is the one that can be large, and only init reads it.
const (
	maxMessage     = 16 << 10
	maxExecMessage = 16 << 20
)

// Stream is one stream of a link. It closes as a TCP connection does, which a
// bare yamux stream cannot: CloseWrite ends one direction, and after Close the
// peer's writes fail.
type Stream struct {
	*yamux.Stream
	link     *Link
	closed   atomic.Bool
	finished atomic.Bool // the peer has nothing more to write
	unheard  atomic.Bool // the peer has stopped reading
}

func (s *Stream) Read(p []byte) (int, error) {
	if s.closed.Load() {
		return 0, net.ErrClosed
	}
	n, err := s.Stream.Read(p)
	switch {
	case s.closed.Load():
		return 0, net.ErrClosed
	case errors.Is(err, io.EOF):
		s.finished.Store(true)
	case errors.Is(err, yamux.ErrTimeout):
		err = os.ErrDeadlineExceeded
	}
	return n, err
}

func (s *Stream) Write(p []byte) (int, error) {
	if s.unheard.Load() {
		return 0, syscall.EPIPE
	}
	n, err := s.Stream.Write(p)
	if errors.Is(err, yamux.ErrTimeout) {
		err = os.ErrDeadlineExceeded
	}
	return n, err
}

// CloseWrite tells the peer that nothing more is coming.
func (s *Stream) CloseWrite() error { return s.Stream.Close() }

// Close ends both directions and wakes a blocked Read or Write. It does not wait for the peer.
func (s *Stream) Close() error {
	if s.closed.Swap(true) {
		return nil
	}
	go s.retire()
	return nil
}

// retire ends with the stream or the link. Until then the stream counts against maxStreams.
func (s *Stream) retire() {
	defer s.link.forget(s)
	_ = s.SetDeadline(time.Now())
	_ = s.Stream.Close()
	if !s.finished.Load() {
		_ = s.link.Notify(Header{Kind: kindHangUp, Stream: s.StreamID()})
	}
	// The peer may be blocked on a full window, and sees the hang-up only at its next write.
	for discard := make([]byte, 4<<10); ; {
		_ = s.SetReadDeadline(time.Time{})
		if _, err := s.Stream.Read(discard); err != nil && !errors.Is(err, yamux.ErrTimeout) {
			return
		}
	}
}

// Send writes one JSON message.
func (s *Stream) Send(message any) error {
	data, err := json.Marshal(message)
	if err != nil {
		return err
	}
	_, err = s.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...))
	return err
}

// Receive reads one JSON message. One that is too large or malformed ends the link.
func (s *Stream) Receive(message any) error {
	limit := maxMessage
	if _, isExec := message.(*Exec); isExec {
		limit = maxExecMessage
	}
	var size uint32
	if err := binary.Read(s, binary.BigEndian, &size); err != nil {
		return s.link.explain(err)
	}
	if int64(size) > int64(limit) {
		return s.violation("a message of %d bytes", size)
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(s, data); err != nil {
		return s.link.explain(err)
	}
	if err := json.Unmarshal(data, message); err != nil {
		return s.violation("a message that is not JSON")
	}
	return nil
}

func (s *Stream) violation(format string, args ...any) error {
	err := fmt.Errorf("%w: %s", ErrProtocol, fmt.Sprintf(format, args...))
	s.link.Abort(err)
	return err
}
