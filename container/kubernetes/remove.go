package kubernetes

import (
	"context"
	"time"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/paddock-run/paddock/internal/errs/panics"
)

// RemoveContainer deletes a pod by its name, if it is paddock's.
func (r *Runtime) RemoveContainer(ctx context.Context, name string) (found bool, err error) {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return false, nil
	}
	p, err := r.findPod(ctx, name)
	if p == nil {
		return false, err
	}
	w := r.watch(p)
	defer w.stop()
	return true, r.remove(ctx, w)
}

// remove keeps the pod's object until the sandbox has stopped, because a network policy holds only as long as the object.
func (r *Runtime) remove(ctx context.Context, w *watcher) error {
	stopped := func(v view) bool {
		return v.final != nil || status(v.pod, sandboxName).State.Terminated != nil
	}
	v, _ := w.current()
	if !stopped(v) {
		if err := r.deletePod(ctx, v.pod, 1); err != nil {
			return err
		}
		v = w.within(ctx, r.waits.stop, stopped)
	}
	// A node that does not answer may still run the sandbox. The cluster finishes the deletion once it knows.
	if v.gone || !stopped(v) && image(v.pod, isolateName) == "" {
		return nil
	}
	return r.deletePod(ctx, v.pod, 0)
}

// collectSoon deletes, in the background and at most once a minute, the pods that dead plugins left.
func (r *Runtime) collectSoon() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closing.Err() == nil && time.Since(r.collected) > time.Minute {
		r.collected = time.Now()
		r.collectors.Go(panics.Handle(func() { _ = r.collect(r.closing) }, nil)) // the next one tries again
	}
}

func (r *Runtime) collect(ctx context.Context) error {
	var list core.PodList
	// Version 0 is answered from the server's cache. A pod that has finished stays so, however old the news.
	request := r.pods("GET").Param("labelSelector", labelID).Param("fieldSelector", "status.phase!=Running").Param("resourceVersion", "0")
	if err := r.do(ctx, request, &list); err != nil {
		return err
	}
	for i := range list.Items {
		// A live plugin deletes its pod within seconds. The delay is for one that is slow, or cut off from the API server.
		if since, over := overSince(&list.Items[i]); over && r.clock.now().Sub(since) > r.waits.collect {
			if err := r.deletePod(ctx, &list.Items[i], 1); err != nil {
				return err
			}
		}
	}
	return nil
}

// overSince says since when a pod has had no future.
func overSince(p *core.Pod) (since time.Time, over bool) {
	since = p.CreationTimestamp.Time
	if p.Spec.NodeName == "" {
		timeout, err := time.ParseDuration(p.Annotations[timeoutAnnotation])
		return since.Add(timeout), err == nil
	}
	for _, s := range statuses(p) {
		if end := s.State.Terminated; end != nil && end.FinishedAt.After(since) {
			since = end.FinishedAt.Time
		}
	}
	for _, c := range p.Status.Conditions {
		if c.LastTransitionTime.After(since) {
			since = c.LastTransitionTime.Time
		}
	}
	// A pod whose image cannot be pulled stays pending after its link has given up.
	return since, finished(p) || status(p, linkName).State.Terminated != nil
}
