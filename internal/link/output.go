package link

import (
	"encoding/binary"
	"io"
	"sync"
)

// Channel tags a frame of a process's output. Output and exit share a stream,
// so the exit cannot overtake the last line.
type Channel byte

// The channels.
const (
	Stdout Channel = iota + 1
	Stderr
	channelExit
)

// MaxChunk is the most output in one frame.
const MaxChunk = 64 << 10

// Output is init's end of a process's stream.
type Output struct {
	mu     sync.Mutex
	stream *Stream
	frame  []byte
}

// NewOutput frames output onto an exec stream.
func NewOutput(s *Stream) *Output { return &Output{stream: s} }

// Write sends at most [MaxChunk] bytes.
func (o *Output) Write(channel Channel, p []byte) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.frame = append(o.frame[:0], byte(channel))
	o.frame = append(binary.BigEndian.AppendUint32(o.frame, uint32(len(p))), p...)
	_, err := o.stream.Write(o.frame)
	return err
}

// Exit sends the last frame.
func (o *Output) Exit(exit Exit) error {
	if err := o.Write(channelExit, nil); err != nil {
		return err
	}
	return o.stream.Send(exit)
}

// ReadOutput hands a process's output to deliver, which must not keep the slice, until the process has exited.
func ReadOutput(s *Stream, deliver func(Channel, []byte)) (Exit, error) {
	buf := make([]byte, MaxChunk)
	for {
		if _, err := io.ReadFull(s, buf[:5]); err != nil {
			return Exit{}, s.link.explain(err)
		}
		channel, size := Channel(buf[0]), binary.BigEndian.Uint32(buf[1:])
		switch {
		case channel == channelExit:
			var exit Exit
			err := s.Receive(&exit)
			s.finished.Store(true)
			return exit, err
		case channel != Stdout && channel != Stderr, size > MaxChunk:
			return Exit{}, s.violation("%d bytes of output on channel %d", size, channel)
		}
		if _, err := io.ReadFull(s, buf[:size]); err != nil {
			return Exit{}, s.link.explain(err)
		}
		deliver(channel, buf[:size])
	}
}
