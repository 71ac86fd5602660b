package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/internal/errs/panics"
)

// killedStatus stands for a status that the node never reported.
const killedStatus = 137

// running is a pod whose command has started.
type running struct {
	runtime *Runtime
	watcher *watcher
	stream  *stream
	fenced  bool
	imageID string

	removing atomic.Bool
	giveUp   context.CancelFunc // ends the supervisor's wait
	ended    chan struct{}      // closed once exit and err are set
	exit     container.Exit
	err      error

	removeMu sync.Mutex
	removed  bool
}

var _ container.Placed = (*running)(nil)

func (c *running) ImageID() string            { return c.imageID }
func (c *running) Fenced() bool               { return c.fenced }
func (c *running) Stream() io.ReadWriteCloser { return c.stream }

// supervise notes how the command ends, and then removes the pod.
func (c *running) supervise() {
	var ctx context.Context
	ctx, c.giveUp = context.WithCancel(context.Background())
	c.ended = make(chan struct{})
	go panics.Handle(func() {
		c.err = panics.Catch(func() (err error) {
			c.exit, err = c.outcome(ctx)
			return err
		})
		select {
		case <-c.stream.ended:
		case <-ctx.Done():
		case <-time.After(drainTime):
		}
		c.exit.Stderr = c.stream.stderr.String()
		close(c.ended)
		if c.exit.Taken != nil || c.err != nil {
			c.stream.abort() // its node may be gone, and then nothing else ends it
		}
		undo, cancel := context.WithTimeout(context.Background(), requestTime)
		defer cancel()
		_ = c.removePod(undo) // Remove tries again, and reports
	}, nil)()
}

func (c *running) outcome(ctx context.Context) (container.Exit, error) {
	over := func(v view) bool { return v.final != nil || status(v.pod, sandboxName).State.Terminated != nil }
	// A run does not need the API server while its stream holds.
	unwatchable := func(v view) bool { return v.err != nil && c.stream.isEnded() && time.Since(v.since) > statusLag }
	deleting := func(v view) bool { return v.pod.DeletionTimestamp != nil && !c.removing.Load() }
	v := c.watcher.until(ctx, func(v view) bool { return over(v) || unwatchable(v) || deleting(v) })
	deletedByOthers := deleting(v)
	if !over(v) && unwatchable(v) {
		return container.Exit{}, fmt.Errorf("wait for the pod: %w", v.err)
	}
	// The kubelet gives its reason for an eviction only once every container has stopped.
	v = c.watcher.within(ctx, statusLag, func(v view) bool { return v.final != nil })

	exit := container.Exit{Code: killedStatus, Taken: taken(v)}
	if end := status(cmp.Or(v.final, v.pod), sandboxName).State.Terminated; end != nil {
		exit.Code, exit.OOM = int(end.ExitCode), end.Reason == "OOMKilled"
	}
	if errors.Is(exit.Taken, container.ErrDeleted) && c.removing.Load() && !deletedByOthers {
		exit.Taken = nil
	}
	return exit, nil
}

func (c *running) Wait(ctx context.Context) (container.Exit, error) {
	select {
	case <-c.ended:
		return c.exit, c.err
	case <-ctx.Done():
		return container.Exit{}, ctx.Err()
	}
}

func (c *running) Remove(ctx context.Context) error {
	c.removing.Store(true)
	c.stream.Close()
	err := c.removePod(ctx)
	c.stream.abort()
	c.giveUp()
	<-c.ended
	if err != nil {
		return fmt.Errorf("remove the pod: %w", err)
	}
	return nil
}

func (c *running) removePod(ctx context.Context) error {
	c.removeMu.Lock()
	defer c.removeMu.Unlock()
	if c.removed {
		return nil
	}
	defer c.watcher.stop()
	err := c.runtime.remove(ctx, c.watcher)
	c.removed = err == nil
	return err
}
