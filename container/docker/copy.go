package docker

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/containerd/errdefs"
	api "github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/container/internal/launch"
)

// copier is a [launch.Copier] for one spec.
type copier struct {
	*Runtime
	spec         container.Spec
	imageVolumes map[string]struct{}
}

func (c copier) Hold(ctx context.Context, target string) (launch.Volume, error) {
	holder := c.spec
	holder.Mounts = nil
	request, err := c.createRequest(holder, c.imageVolumes)
	if err != nil {
		return launch.Volume{}, err
	}
	// Only a volume asked for in this way is referred to by VolumesFrom from the moment of creation.
	request.Volumes = map[string]struct{}{target: {}}
	request.HostConfig.VolumeDriver = "local"
	id, err := c.create(ctx, launch.HolderName(c.spec.Name), request)
	if err != nil {
		return launch.Volume{}, err
	}
	inspected, err := c.api.ContainerInspect(ctx, id)
	if err != nil {
		return launch.Volume{Holder: id}, fmt.Errorf("find the volume for the files: %w", classify(err))
	}
	held := stageOf(inspected)
	if held.Source == "" {
		err = errors.New("the engine made no volume for the files: check that it allows local volumes")
	}
	return launch.Volume{Name: held.Name, Dir: held.Source, Target: target, Holder: id}, err
}

// stageOf is zero for a container that has no stage.
func stageOf(inspected api.InspectResponse) api.MountPoint {
	for _, m := range inspected.Mounts {
		if m.Type == mount.TypeVolume && launch.IsStage(m.Destination) {
			return m
		}
	}
	return api.MountPoint{}
}

func (c copier) Fill(ctx context.Context, volume launch.Volume, archive io.Reader) error {
	// Owners are the tar's, which the daemon shifts under userns-remap.
	return classify(c.api.CopyToContainer(ctx, volume.Holder, volume.Target, archive, api.CopyToContainerOptions{}))
}

func (c copier) Create(ctx context.Context, spec container.Spec, volume launch.Volume) (launch.Created, error) {
	request, err := c.createRequest(spec, c.imageVolumes)
	if err != nil {
		return nil, err
	}
	// Auto-remove would leave a volume that was mounted by its name.
	request.HostConfig.VolumesFrom = []string{volume.Holder + ":ro"}
	id, err := c.create(ctx, spec.Name, request)
	if err != nil {
		return nil, err
	}
	return &created{Runtime: c.Runtime, id: id, volume: volume.Name}, nil
}

func (c copier) Release(ctx context.Context, volume launch.Volume) error {
	if err := c.api.ContainerRemove(ctx, volume.Holder, api.RemoveOptions{Force: true}); err != nil && !errdefs.IsNotFound(err) {
		return fmt.Errorf("remove the container that held the files: %w", classify(err))
	}
	return nil
}

func (c copier) Discard(ctx context.Context, volume launch.Volume) error {
	return (&created{Runtime: c.Runtime, id: volume.Holder, volume: volume.Name}).Remove(ctx)
}

func (r *Runtime) removeVolume(ctx context.Context, name string) error {
	return launch.RemoveVolume(ctx, name, func() error {
		if err := r.api.VolumeRemove(ctx, name, false); !errdefs.IsNotFound(err) {
			return classify(err)
		}
		return nil
	})
}
