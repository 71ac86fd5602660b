package backend

import (
	"context"
	"errors"
	"fmt"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/container/docker"
	"github.com/paddock-run/paddock/container/kubernetes"
	"github.com/paddock-run/paddock/container/podman"
	"github.com/paddock-run/paddock/engine/internal/plan"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/errs/errclass"
)

func dial(ctx context.Context, endpoint container.Endpoint, dir string) (container.Runtime, error) {
	switch endpoint.Runtime {
	case "docker":
		if runtime, err := docker.Connect(ctx, endpoint); !errors.Is(err, docker.ErrPodman) {
			return runtime, err
		}
		fallthrough
	case "podman":
		return podman.ConnectRemembering(ctx, endpoint, dir)
	case plan.Kubernetes:
		return kubernetes.Connect(ctx, endpoint)
	}
	return nil, errclass.Mark(container.ErrUnavailable, fmt.Errorf("caller.engine.runtime is %q: use docker, podman or kubernetes", endpoint.Runtime))
}

// Reach connects to a container engine and describes it.
func Reach(ctx context.Context, endpoint container.Endpoint) (container.Info, error) {
	engine, err := dial(ctx, endpoint, "")
	if err != nil {
		return container.Info{}, err
	}
	return engine.Info(), engine.Close()
}

// ReviewCluster says what a cluster lets the caller do, without making a pod.
func ReviewCluster(ctx context.Context, endpoint container.Endpoint) (checks []request.Check, err error) {
	cluster, err := kubernetes.Connect(ctx, endpoint)
	if err != nil {
		return nil, err
	}
	for _, finding := range cluster.Review(ctx) {
		checks = append(checks, request.Check{Name: finding.Name, OK: finding.OK, Detail: finding.Detail})
	}
	return checks, cluster.Close()
}
