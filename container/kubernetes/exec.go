package kubernetes

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	core "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/util/exec"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/paddock-run/paddock/internal/errs/panics"
	"github.com/paddock-run/paddock/internal/guest/pod"
	"github.com/paddock-run/paddock/internal/streams"
)

const (
	// backlog is how many pieces of stdout, of up to 32 KiB, may be unread before stderr is held up behind them.
	backlog = 16
	// drainTime bounds the wait for the last output of a process that has ended, or was told to.
	drainTime = 2 * time.Second
)

var (
	errBroken  = errors.New("the stream to the pod broke")
	errRefused = errors.New("the probe failed")
)

// stream is the stdio of a process exec'd in a pod.
type stream struct {
	stdin  *io.PipeWriter
	stdout chan []byte
	cancel context.CancelFunc

	closed    chan struct{}
	closeOnce sync.Once
	ended     chan struct{} // closed once err is set
	err       error

	readMu sync.Mutex
	unread []byte

	stderr streams.Tail
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// exec returns at once. A failure to connect ends the stream.
func (r *Runtime) exec(p *core.Pod, name string, command []string) *stream {
	ctx, cancel := context.WithCancel(quiet(context.Background()))
	stdin, feed := io.Pipe()
	s := &stream{stdin: feed, stdout: make(chan []byte, backlog), cancel: cancel, closed: make(chan struct{}), ended: make(chan struct{})}
	go func() {
		defer close(s.ended)
		defer cancel()
		defer stdin.Close()
		err := panics.Catch(func() error {
			executor, err := r.executor(p, name, command)
			if err != nil {
				return err
			}
			return executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdin: stdin, Stdout: writerFunc(s.queue), Stderr: &s.stderr})
		})
		if s.err = err; denied(err) {
			s.err = r.unavailable(err)
		}
	}()
	return s
}

// executor speaks WebSocket, and SPDY to a server or proxy that will not, as kubectl does.
func (r *Runtime) executor(p *core.Pod, name string, command []string) (remotecommand.Executor, error) {
	request := r.pods("POST").Name(p.Name).SubResource("exec").Param("container", name).
		Param("stdin", "true").Param("stdout", "true").Param("stderr", "true")
	for _, word := range command {
		request.Param("command", word)
	}
	socket, socketErr := remotecommand.NewWebSocketExecutor(r.config, "GET", request.URL().String())
	spdy, spdyErr := remotecommand.NewSPDYExecutor(r.config, "POST", request.URL())
	if err := cmp.Or(socketErr, spdyErr); err != nil {
		return nil, err
	}
	return remotecommand.NewFallbackExecutor(socket, spdy, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	})
}

func (s *stream) queue(p []byte) (int, error) {
	select {
	case s.stdout <- bytes.Clone(p):
	case <-s.closed:
	}
	return len(p), nil
}

func (s *stream) Write(p []byte) (int, error) { return s.stdin.Write(p) }

// Read gives io.EOF however the stream ended. The pod's status tells how.
func (s *stream) Read(p []byte) (int, error) {
	s.readMu.Lock()
	defer s.readMu.Unlock()
	for len(s.unread) == 0 {
		select {
		case s.unread = <-s.stdout:
		case <-s.closed:
			if s.isEnded() && len(s.stdout) == 0 {
				return 0, io.EOF
			} else if !s.isEnded() {
				return 0, io.ErrClosedPipe
			}
		case <-s.ended:
			if len(s.stdout) == 0 {
				return 0, io.EOF
			}
		}
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

func (s *stream) isEnded() bool {
	select {
	case <-s.ended:
		return true
	default:
		return false
	}
}

// Close ends stdin, and leaves the process a moment for its last words.
func (s *stream) Close() error {
	s.closeOnce.Do(func() {
		close(s.closed)
		s.stdin.Close()
		time.AfterFunc(drainTime, s.cancel)
	})
	return nil
}

func (s *stream) abort() {
	s.Close()
	s.cancel()
}

// verdict reads the byte with which a role says how it went. The stream is aborted if ctx ends first.
func (s *stream) verdict(ctx context.Context) error {
	defer context.AfterFunc(ctx, s.abort)()
	var first [1]byte
	if _, err := s.Read(first[:]); err == nil && first[0] == pod.Done {
		return nil
	}
	select {
	case <-s.ended:
	case <-s.closed:
	case <-time.After(drainTime):
	}
	s.abort()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	message := strings.TrimSpace(s.stderr.String())
	var exit exec.CodeExitError
	switch {
	case first[0] == pod.Refused:
		return fmt.Errorf("%w: %s", errRefused, message)
	case !s.isEnded():
		return errBroken
	case denied(s.err):
		return s.err
	case errors.As(s.err, &exit) && message != "":
		return errors.New(message)
	}
	return fmt.Errorf("%w: %s", errBroken, cmp.Or(message, fmt.Sprint(cmp.Or(s.err, io.EOF))))
}
