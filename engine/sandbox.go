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
	"github.com/paddock-run/paddock/internal/link"
)

const (
	defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	// exitWait is how long an engine gets to say why a container ended.
	exitWait      = 10 * time.Second
	removeTimeout = time.Minute
)

// startContainer starts init in a container, and checks what it finds there.
func (r *run) startContainer(ctx context.Context) error {
	info := r.backend.Info()
	initFile, err := findInit(r.engine.config.HelperDir, info.Arch)
	if err != nil {
		return err
	}
	inside := r.user.inside(info)
	mounts, err := r.ownMounts(initFile, inside)
	if err != nil {
		return err
	}
	if err := r.makeMountPoints(mounts); err != nil {
		return err
	}
	r.offerEgress()
	limits := r.limits()
	lane := r.offerLane()
	defer lane.withdraw()
	if err := r.noteContainer(); err != nil {
		return err
	}
	r.box, err = r.backend.Start(ctx, container.Spec{
		Name:    containerName(r.journal.ID),
		Labels:  map[string]string{"run.paddock.id": r.journal.ID},
		Image:   r.image.ID,
		Command: []string{initPath},
		UID:     inside.uid, GID: inside.gid,
		Mounts:     slices.Concat(mounts, r.mounts),
		Limits:     limits,
		ShmBytes:   min(maxShmBytes, limits.MemoryBytes/8),
		OCIRuntime: r.OCIRuntime,
	})
	if err != nil {
		// An engine that was cut off or given up on may hold a container all the same.
		if !errors.Is(err, container.ErrUnavailable) && !errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			r.engine.store.ForgetContainer(r.journal.ID)
		}
		return err
	}
	r.journal.ConfirmContainer()
	ready, err := r.openLink(ctx, link.Prepare{
		Writable: []string{workspacePath, homePath, tmpPath},
		Listen:   slices.Sorted(maps.Keys(r.services)),
		Resolver: dnsAddress,
		Join:     r.trustBundle(),
		Lane:     lane.path(),
	})
	if err == nil && ready.Lane {
		err = lane.accept(r.link)
	}
	if err != nil {
		return err
	}
	if len(ready.Interfaces) > 0 {
		return fmt.Errorf("the container has the network interface %q, and must have only loopback: check the engine's configuration", ready.Interfaces[0])
	}
	var warning string
	if r.held, warning, err = r.judgeLimits(ready.Limits, info); err != nil {
		return failed(event.ReasonLimits, err)
	}
	if warning != "" {
		r.warn("%s", warning)
	}
	return nil
}

// openLink takes over r.box, and waits for init's report.
func (r *run) openLink(ctx context.Context, prepare link.Prepare) (link.Ready, error) {
	// Connections outlive a stop: a harness may need them during its grace period.
	egress, endEgress := context.WithCancel(context.WithoutCancel(ctx))
	r.link = link.New(r.box.Stream(), link.Host, link.DefaultLease, r.serveSandbox(egress))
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
	stream, err := r.link.Open(link.Header{Kind: link.KindPrepare})
	if err == nil {
		defer stream.Close()
		if err = stream.Send(prepare); err == nil {
			err = stream.Receive(&ready)
		}
	}
	switch {
	case err != nil:
		return ready, fmt.Errorf("init did not start: %s", r.explainLoss(err).detail)
	case ready.Version != link.Version:
		return ready, errors.New("paddock-init is from another release: install the one that came with this paddock")
	case ready.Problem != "":
		return ready, fmt.Errorf("%s. The engine must run on this machine and see its files as this user does", ready.Problem)
	}
	r.uid = ready.UID
	return ready, nil
}

// explainLoss asks the engine why the link ended before the harness did.
func (r *run) explainLoss(err error) *outcome {
	cause := r.link.Err()
	r.link.Abort(link.ErrClosed)
	switch {
	case errors.Is(cause, link.ErrSilent):
		return failed(event.ReasonLinkLost, fmt.Errorf("the sandbox was silent for %v", link.DefaultLease))
	case errors.Is(cause, link.ErrProtocol):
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
	case exit.OOM:
		return r.outOfMemory()
	case exit.Code == link.SilentStatus:
		return failed(event.ReasonLinkLost, fmt.Errorf("the sandbox heard nothing from the plugin for %v", link.DefaultLease))
	}
	firstLine, _, _ := strings.Cut(strings.TrimSpace(exit.Stderr), "\n")
	return failed(event.ReasonSandboxDied, errors.New(strings.TrimSpace(fmt.Sprintf("the sandbox ended with status %d. %s", exit.Code, firstLine))))
}

// environment is all that a process in the sandbox gets. A later source wins.
func (r *run) environment(fromAdapter map[string]string, withCredential bool) []string {
	env := map[string]string{}
	if r.onHost() {
		maps.Copy(env, r.hostEnvironment())
	} else {
		maps.Copy(env, r.containerEnvironment())
	}
	maps.Copy(env, r.traceVariables())
	maps.Copy(env, fromAdapter)
	maps.Copy(env, r.Env)
	if withCredential { // which only the harness is
		env[blockedVariable] = r.blockedFile()
	}
	if !withCredential && r.auth.value != "" {
		// A placeholder such as "local" is no secret, and is part of PATH.
		isSecret := r.secrets.Text(r.auth.value) != r.auth.value
		maps.DeleteFunc(env, func(_, value string) bool {
			return value == r.auth.value || isSecret && strings.Contains(value, r.auth.value)
		})
	}
	entries := make([]string, 0, len(env))
	for _, name := range slices.Sorted(maps.Keys(env)) {
		entries = append(entries, name+"="+env[name])
	}
	return entries
}

func (r *run) containerEnvironment() map[string]string {
	env := map[string]string{"PATH": defaultPath}
	for _, entry := range r.image.Env {
		if name, value, ok := strings.Cut(entry, "="); ok {
			env[name] = value
		}
	}
	env["HOME"], env["USER"], env["PWD"] = homePath, "agent", workspacePath
	// Under deny too: a refusal that names the host beats a resolver error.
	for name, value := range map[string]string{
		"HTTP_PROXY": "http://" + proxyAddress, "HTTPS_PROXY": "http://" + proxyAddress, "NO_PROXY": "localhost,127.0.0.1,::1",
	} {
		env[name], env[strings.ToLower(name)] = value, value
	}
	r.addTrustVariables(env)
	return env
}
