package broker

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock-run/paddock/internal/errs/panics"
)

// A call that the harness gave up is heard out, since its usage comes last. But once another call
// needs its place, it may have been silent for only silenceLimit, and given up for only abandonLimit.
const (
	silenceLimit = 10 * time.Second
	abandonLimit = 10 * time.Minute
)

var errAbandoned = errors.New("the harness gave the call up")

// watch ends a call to the upstream that holds a place for nothing.
type watch struct {
	io.ReadCloser // the reply's body
	start         time.Time
	lastByte      atomic.Int64 // the time from start to the upstream's last byte
	cancel        context.CancelCauseFunc
	watching      sync.WaitGroup
}

// watch takes the contexts of the call and of the harness's request. The caller must stop it.
func (b *Broker) watch(call, request context.Context, cancel context.CancelCauseFunc) *watch {
	w := &watch{start: time.Now(), cancel: cancel}
	w.watching.Go(panics.Handle(func() {
		select {
		case <-call.Done():
			return
		case <-request.Done():
		}
		for givenUp := time.Now(); call.Err() == nil; {
			silence := time.Since(w.start) - time.Duration(w.lastByte.Load())
			if b.waiting.Load() > 0 && (silence >= silenceLimit || time.Since(givenUp) >= abandonLimit) {
				cancel(errAbandoned)
			}
			select {
			case <-call.Done():
			case <-time.After(time.Second):
			}
		}
	}, cancel))
	return w
}

func (w *watch) wrap(body io.ReadCloser) io.ReadCloser {
	w.ReadCloser = body
	return w
}

// Read is called when the reply's head has come, and again after each piece.
func (w *watch) Read(piece []byte) (int, error) {
	w.lastByte.Store(int64(time.Since(w.start)))
	return w.ReadCloser.Read(piece)
}

func (w *watch) stop() {
	w.cancel(nil)
	w.watching.Wait()
}
