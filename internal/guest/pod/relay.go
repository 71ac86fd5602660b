package pod

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// The relay's connections to the shim, in the order that they are made.
const (
	connStdio = iota
	connStderr
	connVerdict // says why the command did not start, or ends empty
	connCount
)

// flushTime is how long the last output of an ended command may wait for a reader, who may be gone without a word.
const flushTime = 3 * time.Second

func relay(timeout time.Duration) error {
	var conns [connCount]*net.UnixConn
	for i := range conns {
		var err error
		if conns[i], err = connect(shimSocket, timeout); err != nil {
			return fmt.Errorf("the sandbox's container is not waiting for its command: %w", err)
		}
	}
	if message, err := io.ReadAll(conns[connVerdict]); err != nil {
		return err
	} else if len(message) > 0 {
		return errors.New(string(message))
	}
	if err := writeVerdict(Done); err != nil {
		return err
	}
	stdio := conns[connStdio]
	go func() {
		pump(stdio, os.Stdin)
		_ = stdio.CloseWrite()
	}()
	ended := make(chan struct{}, 2)
	go func() {
		var output sync.WaitGroup
		output.Go(func() { pump(os.Stdout, stdio) })
		output.Go(func() { pump(os.Stderr, conns[connStderr]) })
		output.Wait()
		ended <- struct{}{}
	}()
	go func() {
		awaitHangUp(stdio)
		time.Sleep(flushTime)
		ended <- struct{}{}
	}()
	<-ended
	return nil
}

// pump hides the types from io.Copy, whose splice holds a pipe's lock while it waits.
func pump(to io.Writer, from io.Reader) {
	_, _ = io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, make([]byte, 64<<10))
}

// awaitHangUp returns when the other end is closed, even if what it wrote is unread.
func awaitHangUp(conn *net.UnixConn) {
	raw, _ := conn.SyscallConn() // fails only for a nil connection
	_ = raw.Control(func(fd uintptr) {
		for {
			if _, err := unix.Poll([]unix.PollFd{{Fd: int32(fd)}}, -1); !errors.Is(err, unix.EINTR) {
				return
			}
		}
	})
}
