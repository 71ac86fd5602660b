package sandbox

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path"
	"time"

	"github.com/paddock-run/paddock/engine/internal/layout"
	"github.com/paddock-run/paddock/internal/link"
)

const (
	socketName = ".paddock-lane"
	// socketWait is short, since init says that it has connected only after it has.
	socketWait = 10 * time.Second
)

// fastSocket is a socket in the sandbox's /tmp, over which connections bypass the engine's relay.
// It takes one connection, and is gone before anything but init has run. A nil one offers nothing.
type fastSocket struct {
	dir      *os.File
	listener *net.UnixListener
}

// offerFastSocket returns nil where the host has no /proc, since the sandbox then has another kernel anyway.
func offerFastSocket(tmp string) *fastSocket {
	dir, err := os.Open(tmp)
	if err != nil {
		return nil
	}
	// A socket's path is limited to about 100 bytes, and the state directory's is not.
	name := fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), socketName)
	offer := &fastSocket{dir: dir}
	if offer.listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: name}); err != nil {
		_ = dir.Close()
		return nil
	}
	_ = os.Chmod(name, 0o666) // for the sandbox's uid; the directories above keep others out
	return offer
}

func (o *fastSocket) path() string {
	if o == nil {
		return ""
	}
	return path.Join(layout.Tmp, socketName)
}

func (o *fastSocket) accept(l *link.Link) error {
	if o == nil {
		return errors.New("init claims a socket that it was not offered")
	}
	_ = o.listener.SetDeadline(time.Now().Add(socketWait))
	conn, err := o.listener.AcceptUnix()
	if err != nil {
		return fmt.Errorf("init's socket did not connect: %w", err)
	}
	_ = conn.SetWriteBuffer(1 << 20) // by default one frame does not fit
	l.AddLane(conn)
	return nil
}

// withdraw also removes the socket's file, by way of dir.
func (o *fastSocket) withdraw() {
	if o != nil {
		_ = o.listener.Close()
		_ = o.dir.Close()
	}
}
