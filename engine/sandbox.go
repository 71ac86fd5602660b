package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/errs/panics"
	"github.com/paddock-run/paddock/internal/link"
)

const (
	// exitWait is how long an engine gets to say why a container ended.
	exitWait      = 20 * time.Second
	removeTimeout = time.Minute
)

// startContainer starts init in a container, and checks what it finds there.
func (r *run) startContainer(ctx context.Context) error {
	info := r.backend.Info()
	initFile, err := findInit(r.engine.config.HelperDir, r.arch())
	if err != nil {
		return err
	}
	// A copy can be relabelled and locked, and an upgrade does not change it under a run.
	if err := copyProgram(r.scratch("init"), initFile); err != nil {
		return err
	}
	mounts := r.listOwnMounts()
	if err := r.makeMountPoints(mounts); err != nil {
		return err
	}
	r.offerEgress()
	limits := r.limits()
	spec := container.Spec{
		Name:       containerName(r.journal.ID),
		Labels:     map[string]string{"run.paddock.id": r.journal.ID},
		Image:      r.image.ID,
		Command:    []string{initPath},
		Mounts:     slices.Concat(mounts, r.mounts),
		Limits:     limits,
		ShmBytes:   min(maxShmBytes, limits.MemoryBytes/8),
		OCIRuntime: r.OCIRuntime,
	}
	if spec.Copy, err = r.wantsCopies(info); err != nil {
		return failed(event.ReasonWorkspace, err)
	}
	if r.onCluster() {
		if err := r.addPod(&spec, initFile); err != nil {
			return err
		}
	}
	if err := r.startBox(ctx, &spec); err != nil {
		return err
	}
	var lane *laneOffer
	if !spec.Copy {
		r.warnOfUnwritable()
		lane = r.offerLane()
		defer lane.withdraw()
	}
	ready, err := r.openLink(ctx, link.Prepare{
		Writable: []string{workspacePath, homePath, tmpPath},
		Listen:   slices.Sorted(maps.Keys(r.services)),
		Resolver: dnsAddress,
		Lane:     lane.path(),
	})
	if err == nil && ready.Lane {
		err = lane.accept(r.link)
	}
	if err != nil {
		return err
	}
	if pod, isPod := r.box.(container.Placed); isPod && len(ready.Interfaces) > 0 && !pod.Fenced() {
		return failed(event.ReasonIsolation, fmt.Errorf("the pod still has the network interface %q, and must have only loopback: try --isolation policy", ready.Interfaces[0]))
	} else if !isPod && len(ready.Interfaces) > 0 {
		return fmt.Errorf("the container has the network interface %q, and must have only loopback: check the engine's configuration", ready.Interfaces[0])
	}
	if len(ready.Interfaces) > 0 {
		r.warn("the pod keeps its network interface, behind a NetworkPolicy. Most network plugins still let it reach its own node; --isolation interface does not")
	}
	var warning string
	if r.held, warning, err = r.judgeLimits(ready.Limits, info); err != nil {
		return failed(event.ReasonLimits, err)
	}
	if warning != "" {
		r.warn("%s", warning)
	}
	if spec.Copy {
		return r.sendFiles(ctx, spec.Mounts)
	}
	return nil
}

// startBox sets spec.Copy if the engine turns out not to see this machine's files.
func (r *run) startBox(ctx context.Context, spec *container.Spec) (err error) {
	inside := r.user.inside(r.backend.Info())
	if spec.Copy {
		// No file of this machine's is at stake, and every engine and namespace admits this one.
		inside = user{uid: unprivilegedID, gid: unprivilegedID}
		if err := r.checkCopiable(ctx); err != nil {
			return err
		}
	}
	spec.UID, spec.GID = inside.uid, inside.gid
	if err := errors.Join(r.writeOwnFiles(inside), r.noteContainer()); err != nil {
		return err
	}
	if r.box, err = r.backend.Start(ctx, *spec); err == nil {
		r.journal.ConfirmContainer()
		return nil
	}
	// An engine that was cut off or given up on may hold a container all the same.
	if !errors.Is(err, container.ErrUnavailable) && !errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		r.engine.store.ForgetContainer(r.journal.ID)
	}
	switch {
	case !errors.Is(err, container.ErrNotShared) || spec.Copy:
		return blameCluster(err)
	case r.Files == filesShared:
		return fmt.Errorf("%w. Leave out --files shared, and they are copied", err)
	}
	spec.Copy = true
	return r.startBox(ctx, spec)
}

// openLink takes over r.box, and waits for init's report.
func (r *run) openLink(ctx context.Context, prepare link.Prepare) (link.Ready, error) {
	// Connections outlive a stop: a harness may need them during its grace period.
	egress, endEgress := context.WithCancel(context.WithoutCancel(ctx))
	serve := r.serveSandbox(egress)
	r.link = link.New(r.box.Stream(), link.Host, link.DefaultLease, func(header link.Header, stream *link.Stream) {
		r.guard(func() { serve(header, stream) })() // the link stays up, for the last changes to come back
	})
	r.onTeardown(func() error {
		endEgress()
		r.link.Close()
		ctx, cancel := context.WithTimeout(context.Background(), removeTimeout)
		defer cancel()
		err := r.box.Remove(ctx)
		if err == nil || r.onHost() {
			r.engine.store.ForgetContainer(r.journal.ID)
			return err
		}
		endSandbox(r.recorder, err)
		return nil
	})
	defer context.AfterFunc(ctx, func() { r.link.Abort(link.ErrClosed) })()

	var ready link.Ready
	var err error
	if pod, isPod := r.box.(container.Placed); isPod {
		err = r.learnImage(pod)
	}
	if err == nil {
		prepare.Join = r.trustBundle()
		err = r.askInit(link.KindPrepare, prepare, &ready)
	}
	if why, known := errors.AsType[*outcome](err); known {
		return ready, why
	}
	switch {
	case err != nil:
		if why := r.explainLoss(err); why.reason == event.ReasonEvicted || why.reason == event.ReasonPodDeleted || why.reason == event.ReasonPanic {
			return ready, why
		}
		return ready, fmt.Errorf("init did not start: %s", r.loss.detail)
	case ready.Version != link.Version:
		return ready, errors.New("paddock-init is from another release: install the one that came with this paddock")
	case ready.Problem != "":
		return ready, fmt.Errorf("%s. If the engine does not see this machine's files as this user does, add --files copied", ready.Problem)
	}
	r.uid = ready.UID
	return ready, nil
}

func (r *run) askInit(kind link.Kind, question, answer any) error {
	stream, err := r.link.Open(link.Header{Kind: kind})
	if err != nil {
		return err
	}
	defer stream.Close()
	if err := stream.Send(question); err != nil {
		return err
	}
	return stream.Receive(answer)
}

// explainLoss asks the engine, once, why the link ended before the run did.
func (r *run) explainLoss(err error) *outcome {
	if r.loss == nil {
		r.loss = r.findLoss(err)
	}
	return r.loss
}

func (r *run) findLoss(err error) *outcome {
	cause := r.link.Err()
	r.link.Abort(link.ErrClosed)
	switch {
	case errors.Is(cause, link.ErrSilent):
		return failed(event.ReasonLinkLost, fmt.Errorf("the sandbox was silent for %v", link.DefaultLease))
	case errors.Is(cause, link.ErrProtocol), errors.Is(cause, panics.ErrPanic):
		return failed(event.ReasonSandboxDied, cause)
	}
	ctx, cancel := context.WithTimeout(context.Background(), exitWait)
	defer cancel()
	exit, waitErr := r.box.Wait(ctx)
	switch {
	case errors.Is(waitErr, container.ErrUnavailable):
		return failed(event.ReasonEngineLost, waitErr)
	case waitErr != nil:
		return failed(event.ReasonLinkLost, err)
	case exit.Taken != nil:
		return failed(event.ReasonSandboxDied, blameCluster(exit.Taken))
	case exit.OOM:
		return r.outOfMemory()
	case exit.Code == link.SilentStatus:
		return failed(event.ReasonLinkLost, fmt.Errorf("the sandbox heard nothing from the plugin for %v", link.DefaultLease))
	}
	firstLine, _, _ := strings.Cut(strings.TrimSpace(exit.Stderr), "\n")
	return failed(event.ReasonSandboxDied, errors.New(strings.TrimSpace(fmt.Sprintf("the sandbox ended with status %d. %s", exit.Code, firstLine))))
}
