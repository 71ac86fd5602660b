package engine

import (
	"context"
	"errors"
	"os"
	"sync"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/guest/diskuse"
	"github.com/paddock-run/paddock/internal/link"
)

const (
	// ballastBytes are freed with the scratch directory, so that a result fits on a disk that was filled at one stroke.
	ballastBytes = 1 << 20
	// minJournalBytes keeps a small --disk from ending an ordinary conversation.
	minJournalBytes = 16 << 20
)

// diskWatch holds a run to --disk, and keeps it from filling a file system.
type diskWatch struct {
	watcher *diskuse.Watcher // nil until the sandbox is up
	end     context.CancelFunc
	running sync.WaitGroup
	verdict error
}

// watchDisk comes before anything runs in the sandbox.
func (r *run) watchDisk() (err error) {
	if err := os.WriteFile(r.scratch("ballast"), make([]byte, ballastBytes), 0o600); err != nil {
		return failed(event.ReasonDisk, err)
	}
	config := diskuse.Config{
		Paths: []string{r.workspace.Root(), r.scratch("home"), r.scratch("tmp")},
		Limit: r.DiskBytes, Marker: r.scratch("init"), MarkerInside: initPath,
	}
	for _, mount := range r.workspace.Mounts() {
		if !mount.ReadOnly && !r.onHost() {
			config.Paths = append(config.Paths, mount.Source)
		}
	}
	for _, mount := range r.mounts {
		if !mount.ReadOnly {
			config.Paths = append(config.Paths, mount.Source)
		}
	}
	if r.copies != nil {
		config.Limit = 0 // init holds the sandbox to it, and this machine needs only to keep room
		if err := r.watchSandboxDisk(); err != nil {
			return err
		}
	}
	if r.disk.watcher, err = diskuse.Start(r.ctx, config); err != nil {
		return failed(event.ReasonDisk, err)
	}
	if r.DiskBytes > 0 {
		r.journal.Limit(max(r.DiskBytes, minJournalBytes))
	}
	// It outlives a stop, or a grace period would be free of the limit.
	var ctx context.Context
	ctx, r.disk.end = context.WithCancel(context.Background())
	r.disk.running.Go(r.guard(func() {
		if r.disk.verdict = r.disk.watcher.Watch(ctx); r.disk.verdict != nil {
			r.stop(failed(event.ReasonDisk, r.disk.verdict))
			r.hurry()
			if r.copies != nil {
				r.copies.endRoom(r.disk.verdict)
			}
		}
	}))
	return nil
}

// watchSandboxDisk has init watch the files where they are, since the home and /tmp do not come back.
func (r *run) watchSandboxDisk() (err error) {
	c, order := r.copies, link.Watch{Limit: r.DiskBytes}
	for _, tree := range c.trees {
		order.Dirs = append(order.Dirs, tree.target)
	}
	defer context.AfterFunc(r.ctx, func() { r.link.Abort(link.ErrClosed) })()
	var verdict link.Verdict
	if c.watch, err = r.link.Open(link.Header{Kind: link.KindWatch}); err == nil {
		if err = c.watch.Send(order); err == nil {
			err = c.watch.Receive(&verdict)
		}
	}
	if err != nil {
		return r.explainLoss(err)
	} else if verdict.Problem != "" {
		return failed(event.ReasonDisk, errors.New(verdict.Problem))
	}
	c.watcher.Go(r.guard(func() {
		if c.watch.Receive(&verdict) == nil && verdict.Problem != "" {
			c.overrun = errors.New(verdict.Problem)
			r.stop(failed(event.ReasonDisk, c.overrun))
			r.hurry()
		}
	}))
	return nil
}

// endWatch waits for init's last look.
func (r *run) endWatch() {
	if c := r.copies; c.watch != nil {
		_ = c.watch.CloseWrite()
		c.watcher.Wait()
		_ = c.watch.Close()
	}
}

// settleDisk takes a last look, once the sandbox is gone and while its home and /tmp are still there.
func (r *run) settleDisk(h *harness) {
	if r.disk.watcher == nil {
		return
	}
	defer r.disk.watcher.Close()
	r.disk.end()
	r.disk.running.Wait()
	if r.stopped() == nil {
		r.disk.verdict = r.disk.watcher.Check(r.ctx)
	}
	if r.disk.verdict == nil {
		return
	}
	why := failed(event.ReasonDisk, r.disk.verdict)
	r.stop(why)
	if h != nil && h.stoppedBy == nil {
		h.stoppedBy = why
	}
}

// heldLimits are the kernel's, and the one that paddock watches.
func (r *run) heldLimits() *event.Limits {
	if r.DiskBytes == 0 || r.disk.watcher == nil {
		return r.held
	}
	var limits event.Limits
	if r.held != nil {
		limits = *r.held
	}
	limits.Disk = &event.Limit{Value: float64(r.DiskBytes), Declared: true, Enforced: true}
	return &limits
}
