package kubernetes

import (
	"context"
	"sync"
	"time"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/paddock-run/paddock/internal/errs/panics"
)

// view is the latest that is known of a pod.
type view struct {
	pod  *core.Pod
	gone bool
	// final is the pod as it first was when finished, deleted or not. Being collected afterwards changes nothing.
	final *core.Pod
	// err is why the pod cannot be watched just now, and has been since that time.
	err   error
	since time.Time
}

// watcher follows one pod until it is gone.
type watcher struct {
	stop    func() // returns when it has stopped
	mu      sync.Mutex
	view    view
	changed chan struct{} // closed and replaced at each change
}

func (r *Runtime) watch(p *core.Pod) *watcher {
	ctx, cancel := context.WithCancel(quiet(context.Background()))
	stopped := make(chan struct{})
	w := &watcher{changed: make(chan struct{}), stop: func() { cancel(); <-stopped }}
	w.record(p, false)
	go func() {
		defer close(stopped)
		for pause := time.Duration(0); ; pause = min(2*pause+100*time.Millisecond, 2*time.Second) {
			began := time.Now()
			w.fail(panics.Catch(func() error { return r.follow(ctx, w, pause > 0) }))
			if v, _ := w.current(); v.gone {
				return
			}
			if time.Since(began) > time.Minute {
				pause = 0
			}
			select {
			case <-ctx.Done():
				return
			case <-time.After(pause):
			}
		}
	}()
	return w
}

// follow is one watch. An API server ends each after a while, and a later one starts by looking afresh.
func (r *Runtime) follow(ctx context.Context, w *watcher, afresh bool) error {
	v, _ := w.current()
	p := v.pod
	if afresh {
		now, err := r.findPod(ctx, p.Name)
		if err != nil {
			return err
		}
		if now == nil || now.UID != p.UID {
			w.record(p, true)
			return nil
		}
		p = now
		w.record(p, false)
	}
	events, err := r.pods("GET").Param("watch", "true").Param("fieldSelector", "metadata.name="+p.Name).
		Param("resourceVersion", p.ResourceVersion).Watch(ctx)
	if err != nil {
		return r.explain(err)
	}
	defer events.Stop()
	w.fail(nil)
	for event := range events.ResultChan() {
		now, ok := event.Object.(*core.Pod)
		if !ok {
			return r.unavailable(apierrors.FromObject(event.Object))
		}
		if w.record(now, event.Type == watch.Deleted); event.Type == watch.Deleted {
			break
		}
	}
	return nil
}

func (w *watcher) record(p *core.Pod, gone bool) {
	w.update(func(v *view) {
		v.pod, v.gone = p, gone
		if v.final == nil && (gone || finished(p)) {
			v.final = p
		}
	})
}

func (w *watcher) fail(err error) {
	w.update(func(v *view) {
		if v.err == nil {
			v.since = time.Now()
		}
		v.err = err
	})
}

func (w *watcher) update(change func(*view)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(&w.view)
	close(w.changed)
	w.changed = make(chan struct{})
}

func (w *watcher) current() (view, <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.view, w.changed
}

// until returns the first view that is enough, or the last one when ctx ends.
// While the pod is starting or cannot be watched, it also asks every second, for the callers' time limits.
func (w *watcher) until(ctx context.Context, enough func(view) bool) view {
	for {
		v, changed := w.current()
		if enough(v) {
			return v
		}
		var tick <-chan time.Time
		if v.err != nil || v.pod.Status.Phase != core.PodRunning {
			tick = time.After(time.Second)
		}
		select {
		case <-changed:
		case <-tick:
		case <-ctx.Done():
			return v
		}
	}
}

// within is until with a time limit.
func (w *watcher) within(ctx context.Context, limit time.Duration, enough func(view) bool) view {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return w.until(ctx, enough)
}
