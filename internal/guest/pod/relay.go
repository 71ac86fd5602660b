package pod

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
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

// shim swaps the container's stdio, which the node logs, for the relay's, and becomes the command.
func shim(timeout time.Duration, args []string) error {
	split := slices.Index(args, "--")
	if split < 0 || split == len(args)-1 {
		return errors.New("the shim has no command")
	}
	conns, err := accept(shimSocket, connCount, timeout)
	if err != nil {
		return err
	}
	if err = checkMounts(args[:split]); err == nil {
		err = execCommand(args[split+1:], conns)
	}
	fmt.Fprint(conns[connVerdict], err)
	return err
}

// execCommand returns only if it fails.
func execCommand(argv []string, conns []*net.UnixConn) error {
	program, err := exec.LookPath(argv[0])
	if err != nil {
		return err
	}
	for target, conn := range []*net.UnixConn{conns[connStdio], conns[connStdio], conns[connStderr]} {
		raw, _ := conn.SyscallConn() // fails only for a nil connection
		controlErr := raw.Control(func(fd uintptr) {
			err = errors.Join(unix.Dup2(int(fd), target), unix.SetNonblock(target, false))
		})
		if err := errors.Join(controlErr, err); err != nil {
			return err
		}
	}
	// The kubelet names the API server to every container, whatever the pod says.
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "KUBERNETES_SERVICE_") || strings.HasPrefix(entry, "KUBERNETES_PORT")
	})
	return fmt.Errorf("start %s: %w", argv[0], unix.Exec(program, argv, env))
}
