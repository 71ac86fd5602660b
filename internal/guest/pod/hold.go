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
func hold(timeout time.Duration, answer bool) error {
	ReserveThreads()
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
	conns, err := accept(holdSocket, 1, timeout)
	if err != nil {
		return err
	}
	message, _ := io.ReadAll(conns[0])
	switch string(message) {
	case string(Done):
		return nil
	case "":
		return errors.New("the process that paddock started here was killed")
	}
	return errors.New(string(message))
}

// besideHolder keeps the container's holder, and so the container, until this process has ended.
func besideHolder(timeout time.Duration, work func() error) error {
	ReserveThreads()
	conn, err := connect(holdSocket, timeout)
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
func accept(socket string, count int, timeout time.Duration) ([]*net.UnixConn, error) {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	if err := listener.SetDeadline(time.Now().Add(timeout)); err != nil {
		return nil, err
	}
	conns := make([]*net.UnixConn, count)
	for i := range conns {
		if conns[i], err = listener.AcceptUnix(); errors.Is(err, os.ErrDeadlineExceeded) {
			return nil, fmt.Errorf("paddock did not come within %v", timeout)
		} else if err != nil {
			return nil, err
		}
	}
	return conns, nil
}

// connect waits for a listener, whose container may be running before it listens.
func connect(socket string, timeout time.Duration) (*net.UnixConn, error) {
	for deadline := time.Now().Add(timeout); ; time.Sleep(10 * time.Millisecond) {
		conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket})
		if err == nil || time.Now().After(deadline) {
			return conn, err
		}
	}
}

// ReserveThreads starts the threads that Go will need, which it then keeps. The harness shares the
// pids limit with init and with the whole pod, and Go aborts when that limit refuses it a thread.
func ReserveThreads() {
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
