package pod

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"sync"
	"time"
)

const (
	holdSocket = "@paddock-hold"
	shimSocket = "@paddock-shim"
)

// hold is a container's PID 1. It lasts as long as the one process that the plugin execs beside it.
func hold(patience time.Duration, answer bool) error {
	reserveThreads()
	if answer {
		listener, err := net.Listen("tcp", fmt.Sprintf(":%d", Port))
		if err != nil {
			return err
		}
		go func() {
			for {
				if conn, err := listener.Accept(); err == nil {
					conn.Close()
				}
			}
		}()
	}
	conns, err := accept(holdSocket, 1, patience)
	if err != nil {
		return err
	}
	words, _ := io.ReadAll(conns[0])
	switch string(words) {
	case string(Done):
		return nil
	case "":
		return errors.New("the process that paddock started here was killed")
	}
	return errors.New(string(words))
}

// held keeps the container's holder, and so the container, until this process has ended.
func held(patience time.Duration, work func() error) error {
	reserveThreads()
	conn, err := connect(holdSocket, patience)
	if err != nil {
		return err
	}
	// Closed by the exit, and no sooner: the holder's own exit kills this process.
	holder = conn
	if err := work(); err != nil {
		fmt.Fprint(holder, err)
		return err
	}
	_, err = holder.Write([]byte{Done})
	return err
}

var holder net.Conn

// accept takes so many connections, and leaves no listener.
func accept(socket string, count int, patience time.Duration) ([]*net.UnixConn, error) {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	if err := listener.SetDeadline(time.Now().Add(patience)); err != nil {
		return nil, err
	}
	conns := make([]*net.UnixConn, count)
	for i := range conns {
		if conns[i], err = listener.AcceptUnix(); errors.Is(err, os.ErrDeadlineExceeded) {
			return nil, fmt.Errorf("paddock did not come within %v", patience)
		} else if err != nil {
			return nil, err
		}
	}
	return conns, nil
}

// connect waits for a listener, whose container may be running before it listens.
func connect(socket string, patience time.Duration) (*net.UnixConn, error) {
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket})
		if err == nil || time.Now().After(deadline) {
			return conn, err
		}
	}
}

// reserveThreads makes now the threads that Go will want. A node's pids limit is
// the whole pod's, so the harness can use it up, and Go aborts when it is refused one.
func reserveThreads() {
	const count = 10
	runtime.GOMAXPROCS(2)
	var arrived, left sync.WaitGroup
	arrived.Add(count)
	for range count {
		left.Go(func() {
			runtime.LockOSThread()
			arrived.Done()
			arrived.Wait()
			runtime.UnlockOSThread()
		})
	}
	left.Wait()
}
