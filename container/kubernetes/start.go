package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	core "k8s.io/api/core/v1"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/container/internal/stage"
	"github.com/paddock-run/paddock/internal/errs/errclass"
	"github.com/paddock-run/paddock/internal/errs/panics"
	"github.com/paddock-run/paddock/internal/guest/pod"
)

const (
	// nodeTime is how long a node has to pull an image and start its container.
	nodeTime = 15 * time.Minute
	// statusLag is how long after a stream has broken the pod's status may take to say why.
	statusLag = 4 * time.Second
)

// Start creates a pod, cuts it off, sends its files and starts the command. After an error no pod is left.
func (r *Runtime) Start(ctx context.Context, spec container.Spec) (container.Container, error) {
	if err := r.check(spec); err != nil {
		return nil, err
	}
	r.collectSoon()
	p, fenced, err := r.admit(ctx, spec)
	if err != nil {
		return nil, errors.Join(ctx.Err(), err)
	}
	c := &running{runtime: r, watcher: r.watch(p), fenced: fenced}
	if err := c.start(ctx, spec); err != nil {
		if ctx.Err() != nil {
			err = ctx.Err()
		}
		undo, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTime)
		defer cancel()
		defer c.watcher.stop()
		if c.stream == nil { // nothing of the sandbox's has run, so there is nothing to wait for
			return nil, errors.Join(err, r.deletePod(undo, p, 0))
		}
		c.stream.Close()
		return nil, errors.Join(err, r.remove(undo, c.watcher))
	}
	c.supervise()
	return c, nil
}

func (c *running) start(ctx context.Context, spec container.Spec) error {
	r, w := c.runtime, c.watcher
	if c.fenced {
		if err := r.fence(ctx, spec, w); err != nil {
			return err
		}
	}
	if _, err := r.await(ctx, spec, w, loadName); err != nil {
		return err
	}
	if err := r.load(ctx, spec, w); err != nil {
		return err
	}
	p, err := r.await(ctx, spec, w, sandboxName, linkName)
	if err != nil {
		return err
	}
	id := status(p, sandboxName).ImageID
	c.imageID = id[strings.LastIndex(id, "@")+1:]
	c.stream = r.exec(p, linkName, pod.Relay(r.waits.role/4))
	err = r.explainBreak(ctx, w, verdict(ctx, w, c.stream))
	if err != nil && strings.Contains(err.Error(), container.ErrVolume.Error()) { // the shim's refusal arrives as text
		return errclass.Mark(container.ErrVolume, err)
	}
	return err
}

func report(spec container.Spec, detail string) {
	if spec.Report != nil {
		spec.Report(detail)
	}
}

// await returns the pod once these containers are running.
func (r *Runtime) await(ctx context.Context, spec container.Spec, w *watcher, names ...string) (*core.Pod, error) {
	began, timeout := time.Now(), scheduleTimeout(spec)
	var err error
	var reported string
	var throttled bool
	waitingFor := func(what string) {
		if what != reported {
			reported = what
			report(spec, "waiting for "+what)
		}
	}
	v := w.until(ctx, func(v view) bool {
		p, waited := v.pod, time.Since(began)
		pull := pullProblem(p)
		// The kubelet limits its own pulls a second, and tries again.
		throttled = throttled || pull != nil && strings.Contains(pull.Error(), "QPS exceeded")
		switch err = failure(v); {
		case err != nil:
		case !slices.ContainsFunc(names, func(name string) bool { return status(p, name).State.Running == nil }):
			return true
		case pull != nil && (!throttled || waited > timeout):
			err = pull
		case v.err != nil:
			if denied(v.err) || time.Since(v.since) > r.waits.outage {
				err = v.err
			}
		case p.Spec.NodeName == "":
			why := strings.TrimSuffix(condition(p, core.PodScheduled).Message, ".")
			if waited > timeout {
				err = fmt.Errorf("%w within %v: %s: check --node-selector and --toleration, lower --cpus or --memory, or raise --schedule-timeout",
					container.ErrUnschedulable, timeout, cmp.Or(why, "no scheduler has looked at it"))
			} else if why != "" {
				waitingFor("a node: " + why)
			}
		case waited > timeout+nodeTime:
			err = fmt.Errorf("the node %s has not started the pod in %v: `kubectl events -n %s` says why", p.Spec.NodeName, waited.Round(time.Minute), r.namespace)
		default:
			waitingFor(fmt.Sprintf("the node %s to pull and start %s", p.Spec.NodeName, image(p, names[0])))
		}
		return err != nil
	})
	return v.pod, cmp.Or(ctx.Err(), err)
}

// load sends the stage.
func (r *Runtime) load(ctx context.Context, spec container.Spec, w *watcher) error {
	v, _ := w.current()
	s := r.exec(v.pod, loadName, pod.Unpack(r.waits.role))
	written := make(chan error, 1)
	go func() {
		err := panics.Catch(func() error { return stage.Write(s, spec) })
		if err != nil && !errors.Is(err, io.ErrClosedPipe) {
			s.abort()
		}
		written <- err
	}()
	err := verdict(ctx, w, s)
	s.abort()
	if writeErr := <-written; writeErr != nil && !errors.Is(writeErr, io.ErrClosedPipe) {
		return writeErr
	}
	return r.explainBreak(ctx, w, err)
}

// verdict is the stream's, unless the pod is taken away first. An exec to a lost node is never answered.
func verdict(ctx context.Context, w *watcher, s *stream) error {
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	go panics.Handle(func() {
		defer stop()
		w.until(waiting, func(v view) bool { return taken(v) != nil })
	}, nil)()
	err := s.verdict(waiting)
	if v, _ := w.current(); err != nil && ctx.Err() == nil {
		return cmp.Or(taken(v), err)
	}
	return err
}

// explainBreak prefers the pod's status to the error of a stream that broke, since the one explains the other.
func (r *Runtime) explainBreak(ctx context.Context, w *watcher, err error) error {
	if !errors.Is(err, errBroken) {
		return err
	}
	v := w.within(ctx, statusLag, func(v view) bool { return failure(v) != nil })
	if cause := failure(v); cause != nil {
		return cause
	}
	return fmt.Errorf("%w: %w: check that `kubectl exec` works in the namespace %s", container.ErrUnavailable, err, r.namespace)
}
