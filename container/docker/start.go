package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/containerd/errdefs"
	api "github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/events"
	"github.com/docker/docker/api/types/filters"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/container/internal/attach"
	"github.com/paddock-run/paddock/container/internal/launch"
	"github.com/paddock-run/paddock/internal/errs/panics"
)

// eventLag bounds the wait for events that trail the exit status.
const eventLag = time.Second

// Start creates a container, attaches to it and starts it. After an error no container is left.
func (r *Runtime) Start(ctx context.Context, spec container.Spec) (container.Container, error) {
	if err := launch.Check(spec, r.info); err != nil {
		return nil, err
	}
	// Asked afresh, since a connection outlasts a restart of the daemon with another configuration.
	if daemon, err := r.api.Info(ctx); err != nil {
		return nil, fmt.Errorf("ask the daemon about seccomp: %w", classify(err))
	} else if !uses(daemon, "seccomp") {
		return nil, launch.ErrNoSeccomp
	}
	image, err := r.api.ImageInspect(ctx, spec.Image)
	if errdefs.IsNotFound(err) {
		return nil, launch.NoImage(spec.Image)
	} else if err != nil {
		return nil, fmt.Errorf("inspect the image: %w", classify(err))
	}
	var volumes map[string]struct{}
	if image.Config != nil {
		volumes = image.Config.Volumes
	}
	spec.Image = image.ID // a tag could move to an image with other volumes
	if spec.Copy {
		return launch.StartCopied(ctx, spec, copier{r, spec, volumes})
	}
	request, err := r.createRequest(spec, volumes)
	if err != nil {
		return nil, err
	}
	c, err := launch.Start(ctx, func(ctx context.Context) (launch.Created, error) {
		id, err := r.create(ctx, spec.Name, request)
		if err != nil {
			return nil, err
		}
		return &created{Runtime: r, id: id}, nil
	})
	return c, launch.MarkNotShared(err, spec.Mounts)
}

func (r *Runtime) create(ctx context.Context, name string, request api.CreateRequest) (id string, err error) {
	resp, err := r.api.ContainerCreate(ctx, request.Config, request.HostConfig, nil, nil, name)
	if err != nil {
		return "", fmt.Errorf("create the container: %w", classify(err))
	}
	return resp.ID, nil
}

// RemoveContainer kills a container by its name, and returns when it is gone, with any copies of its files.
// A holder alone does not count as found: the request for the container itself may yet take effect.
func (r *Runtime) RemoveContainer(ctx context.Context, name string) (found bool, err error) {
	var volume string
	for _, each := range []string{launch.HolderName(name), name} {
		known, err := r.api.ContainerInspect(ctx, each)
		if errdefs.IsNotFound(err) {
			continue
		} else if err != nil {
			return found, classify(err)
		}
		found, volume = each == name, cmp.Or(stageOf(known).Name, volume)
		if err := (&created{Runtime: r, id: known.ID}).Remove(ctx); err != nil {
			return found, err
		}
	}
	return found, r.removeVolume(ctx, volume)
}

type created struct {
	*Runtime
	id     string
	volume string // its stage, if it has one
}

func (c *created) Attach(ctx context.Context) (*attach.Stream, error) {
	// Docker looks for detach keys only on a terminal, and there is none.
	resp, err := c.api.ContainerAttach(ctx, c.id, api.AttachOptions{Stream: true, Stdin: true, Stdout: true, Stderr: true})
	if err != nil {
		return nil, fmt.Errorf("attach to the container: %w", classify(err))
	}
	return attach.New(resp.Reader, resp.Conn), nil
}

func (c *created) Start(ctx context.Context) error {
	if err := c.api.ContainerStart(ctx, c.id, api.StartOptions{}); err != nil {
		return fmt.Errorf("start the container: %w", classify(err))
	}
	return nil
}

func (c *created) Watch(ctx context.Context) func() (container.Exit, error) {
	// This returns once the daemon has registered the wait, so auto-remove cannot outrun it.
	status, failed := c.api.ContainerWait(ctx, c.id, api.WaitConditionNextExit)
	return func() (container.Exit, error) {
		eventsCtx, stop := context.WithCancel(ctx)
		defer stop()
		oom := make(chan bool, 1)
		go panics.Handle(func() { oom <- c.sawOOM(eventsCtx) }, func(error) { oom <- false })()

		code, err := exitCode(status, failed)
		if err != nil {
			stop()
		}
		defer time.AfterFunc(eventLag, stop).Stop()
		return container.Exit{Code: code, OOM: <-oom}, err
	}
}

func exitCode(status <-chan api.WaitResponse, failed <-chan error) (int, error) {
	select {
	case err := <-failed:
		return 0, classify(err)
	case s := <-status:
		if s.Error != nil && s.Error.Message != "" {
			return 0, errors.New(s.Error.Message)
		}
		return int(s.StatusCode), nil
	}
}

// sawOOM follows the container's events to its end. After auto-remove they are the only record of an OOM kill.
func (c *created) sawOOM(ctx context.Context) (oom bool) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	messages, failed := c.api.Events(ctx, events.ListOptions{
		Since:   "1", // replay, so that starting need not wait for this subscription
		Filters: filters.NewArgs(filters.Arg("type", "container"), filters.Arg("container", c.id)),
	})
	for {
		select {
		case <-failed:
			return oom
		case m := <-messages:
			oom = oom || m.Action == events.ActionOOM
			// The news of an OOM can trail the death that it caused.
			died := m.Action == events.ActionDie && m.Actor.Attributes["exitCode"] != "137"
			if oom || died || m.Action == events.ActionDestroy {
				stop()
			}
		}
	}
}

func (c *created) Remove(ctx context.Context) error {
	err := c.api.ContainerRemove(ctx, c.id, api.RemoveOptions{Force: true, RemoveVolumes: true})
	if errdefs.IsConflict(err) { // auto-remove got there first
		_, err = exitCode(c.api.ContainerWait(ctx, c.id, api.WaitConditionRemoved))
	}
	if err != nil && !errdefs.IsNotFound(err) {
		return classify(err)
	}
	return c.removeVolume(ctx, c.volume)
}
