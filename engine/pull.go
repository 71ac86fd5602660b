package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/docker/go-units"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/link"
	"github.com/paddock-run/paddock/internal/link/mirror"
)

const (
	// While files change, they come back this often, or after pullRest times what the last ones took.
	pullInterval = 5 * time.Second
	pullRest     = 4
	// The last changes have this long, and less once the caller is in a hurry.
	lastPullTimeout = 30 * time.Minute
	hurriedPullWait = 20 * time.Second
	// defaultReturnBytes is how much one directory may grow here when there is no --disk.
	defaultReturnBytes = 16 << 30
	// behindFile exists while the sandbox may hold changes that are not here. It lists the
	// directories, and its time is the one up to which they are whole.
	behindFile = "behind"
)

// keepInStep pulls changes until the teardown, which pulls the last.
func (r *run) keepInStep(sources []string) error {
	c := r.copies
	c.room, c.endRoom = context.WithCancelCause(context.Background())
	var pulling context.Context
	pulling, c.stopPulling = context.WithCancel(context.Background())
	r.onTeardown(r.pullLast)
	listing, _ := json.Marshal(sources)
	if err := os.WriteFile(r.journal.Path(behindFile), listing, 0o600); err != nil {
		return failed(event.ReasonDisk, err)
	}
	c.puller.Go(r.guard(func() {
		var err error
		for rest := pullInterval; ; {
			rested := time.After(rest)
			if err == nil {
				r.link.WaitForChanges(pulling)
			}
			select {
			case <-pulling.Done():
			case <-rested:
			}
			if pulling.Err() != nil {
				return
			}
			began := time.Now()
			// Any other failure is mended by the next pull, or is the link's.
			if err = r.pullAll(false); errors.Is(err, mirror.ErrTooLarge) {
				r.stop(r.blamePull(err))
				r.hurry()
				return
			}
			rest = max(pullInterval, pullRest*time.Since(began))
		}
	}))
	return nil
}

// pullAll goes on after a failure, so that one large directory does not cost the others.
func (r *run) pullAll(last bool) (err error) {
	began := time.Now()
	for _, tree := range r.copies.trees {
		err = cmp.Or(err, r.pull(tree, link.Pull{Dir: tree.target, Only: tree.only, Last: last}))
	}
	if err == nil {
		_ = os.Chtimes(r.journal.Path(behindFile), time.Time{}, began) // an older time is still true
	}
	return err
}

func (r *run) returnLimit() int64 { return cmp.Or(r.DiskBytes, defaultReturnBytes) }

func (r *run) pull(tree *copiedTree, order link.Pull) error {
	tree.mu.Lock()
	defer tree.mu.Unlock()
	stream, err := r.link.Open(link.Header{Kind: link.KindPull})
	if err != nil {
		return err
	}
	defer stream.Close()
	if len(tree.only) == 0 {
		defer context.AfterFunc(r.copies.room, func() { _ = stream.Close() })()
	}
	order.Caseless = tree.caseless
	if err = stream.Send(order); err == nil {
		err = tree.mirror.Receive(stream, r.returnLimit(), &tree.missed)
	}
	if errors.Is(err, mirror.ErrMalformed) {
		r.link.Abort(fmt.Errorf("%w: %w", link.ErrProtocol, err))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", tree.target, cmp.Or(context.Cause(r.copies.room), err))
	}
	_ = stream.Send(link.Verdict{}) // without it, they only come again
	return nil
}

// pullLogins fetches what learnTokens is about to read.
func (r *run) pullLogins() error {
	if r.copies == nil {
		return nil
	}
	return r.pull(r.copies.home, link.Pull{Dir: homePath, Only: r.loginPaths()})
}

func (r *run) pullLast() error {
	c := r.copies
	defer c.endRoom(nil)
	done, expired := make(chan struct{}), make(chan bool, 1)
	go r.guard(func() {
		defer close(expired)
		expired <- r.cutLinkIfSlow(done)
	})()
	c.stopPulling()
	c.puller.Wait()
	err := r.pullAll(true)
	r.endWatch()
	close(done)
	if <-expired && err != nil {
		c.failure = failed(event.ReasonLinkLost, errors.New("the last changes took too long to come back"))
	} else if err != nil {
		c.failure = r.blamePull(err)
	}
	for _, tree := range c.trees {
		if tree.missed.Count > 0 {
			r.warn("in %s, not all is as the harness left it: %s", tree.target, tree.missed)
		}
	}
	if err != nil && r.touched {
		return nil
	}
	return os.Remove(r.journal.Path(behindFile))
}

func (r *run) cutLinkIfSlow(done <-chan struct{}) (cut bool) {
	select {
	case <-done:
		return false
	case <-time.After(lastPullTimeout):
	case <-r.hurried:
		select {
		case <-done:
			return false
		case <-time.After(hurriedPullWait):
		}
	}
	r.link.Abort(link.ErrClosed)
	return true
}

func (r *run) blamePull(err error) *outcome {
	switch {
	case errors.Is(err, mirror.ErrTooLarge):
		return failed(event.ReasonDisk, fmt.Errorf("%w. A directory may grow by %s; --disk sets the limit", err, units.BytesSize(float64(r.returnLimit()))))
	case r.link.Err() != nil:
		return r.explainLoss(err)
	case errors.Is(err, mirror.ErrUnwritten):
		return failed(event.ReasonDiff, fmt.Errorf("some changes are lost, in %w", err))
	case errors.Is(err, io.ErrUnexpectedEOF):
		return failed(event.ReasonDiff, fmt.Errorf("the sandbox could not send its last changes: %w", err))
	}
	return failed(event.ReasonDisk, fmt.Errorf("the last changes could not be stored: %w", err))
}

// settleCopies keeps a run whose work did not all come back from being a success.
func (r *run) settleCopies(h *harness, err error) error {
	if r.copies == nil {
		return err
	}
	why := r.copies.failure
	if r.copies.overrun != nil {
		why = failed(event.ReasonDisk, r.copies.overrun)
	}
	if why == nil {
		return err
	}
	if h != nil && h.lost == nil && h.stoppedBy == nil {
		h.stoppedBy = why
	}
	return cmp.Or[error](err, why)
}

// takeBehind returns the time up to which the files are whole, or zero if they are. It serves a recovery too.
func takeBehind(r *recorder) time.Time {
	name := r.journal.Path(behindFile)
	info, err := os.Stat(name)
	if err != nil {
		return time.Time{}
	}
	var dirs []string
	listing, _ := os.ReadFile(name)
	_ = json.Unmarshal(listing, &dirs) // half a list means that nothing was pulled
	for _, dir := range dirs {
		mirror.RemovePart(dir, partName(r.journal.ID))
	}
	asOf := info.ModTime().UTC().Truncate(time.Second)
	r.warn("the sandbox's last changes did not come back: the files are as of %s, and later work may be missing", asOf.Format(time.RFC3339))
	return asOf
}
