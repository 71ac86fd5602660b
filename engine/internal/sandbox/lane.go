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
	laneName = ".paddock-lane"
	// laneWait is short, since init says that it has connected only after it has.
	laneWait = 10 * time.Second
)

// laneOffer is a socket in the sandbox's /tmp, over which connections bypass the engine's relay.
// It takes one connection, and is gone before anything but init has run. A nil one offers nothing.
type laneOffer struct {
	dir      *os.File
	listener *net.UnixListener
}

// offerLane returns nil where the host has no /proc, since the sandbox then has another kernel anyway.
func offerLane(tmp string) *laneOffer {
	dir, err := os.Open(tmp)
	if err != nil {
		return nil
	}
	// A socket's path is limited to about 100 bytes, and the state directory's is not.
	name := fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), laneName)
	offer := &laneOffer{dir: dir}
	if offer.listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: name}); err != nil {
		_ = dir.Close()
		return nil
	}
	_ = os.Chmod(name, 0o666) // for the sandbox's uid; the directories above keep others out
	return offer
}

func (o *laneOffer) path() string {
	if o == nil {
		return ""
	}
	return path.Join(layout.Tmp, laneName)
}

func (o *laneOffer) accept(l *link.Link) error {
	if o == nil {
		return errors.New("init claims a socket that it was not offered")
	}
	_ = o.listener.SetDeadline(time.Now().Add(laneWait))
	conn, err := o.listener.AcceptUnix()
	if err != nil {
		return fmt.Errorf("init's socket did not connect: %w", err)
	}
	_ = conn.SetWriteBuffer(1 << 20) // by default one frame does not fit
	l.AddLane(conn)
	return nil
}

// withdraw also removes the socket's file, by way of dir.
func (o *laneOffer) withdraw() {
	if o != nil {
		_ = o.listener.Close()
		_ = o.dir.Close()
	}
}
