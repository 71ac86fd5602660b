package link

import (
	"errors"
	"io"

	"github.com/paddock-run/paddock/internal/errs/panics"
)

// AddLane moves new connections to a lane: a second transport, which does not pass through the engine's
// relay. On Docker, that makes a download about three times as fast. Both ends call it, once.
// The lane shares the link's bounds and its lease, and ends with it.
func (l *Link) AddLane(transport io.ReadWriteCloser) {
	lane := start(&Link{handle: l.handle, side: l.side, parent: l}, transport)
	l.lane.Store(lane)
	watching := l.spawn(func() {
		defer lane.Close()
		select {
		case <-l.Done():
			lane.Abort(l.Err())
		case <-lane.Done():
			// A plain end is left for the link to find: its last bytes may still be on their way.
			if err := lane.Err(); errors.Is(err, ErrProtocol) || errors.Is(err, panics.ErrPanic) {
				l.Abort(err)
			}
		}
	})
	if !watching {
		lane.Close()
	}
}
