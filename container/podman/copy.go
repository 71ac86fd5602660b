package podman

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	oci "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/container/internal/launch"
)

// copier is a [launch.Copier] for one spec.
type copier struct {
	*Runtime
	spec     container.Spec
	imageEnv []string
	covers   []oci.Mount
}

func (c copier) Hold(ctx context.Context, target string) (launch.Volume, error) {
	request := c.createRequest(c.spec, nil, nil, nil)
	request["name"], request["volumes"] = launch.HolderName(c.spec.Name), []object{{"Dest": target}}
	id, err := c.create(ctx, request)
	if err != nil {
		return launch.Volume{}, err
	}
	volume, err := c.stageOf(ctx, id)
	if err != nil {
		err = fmt.Errorf("find the volume for the files: %w", err)
	} else if volume.Dir == "" {
		err = errors.New("the engine made no volume for the files: check that it allows local volumes")
	}
	volume.Holder = id
	return volume, err
}

// stageOf is zero for a container that has no stage. id is already escaped.
func (r *Runtime) stageOf(ctx context.Context, id string) (launch.Volume, error) {
	var inspected struct {
		Mounts []struct{ Type, Name, Source, Destination string }
	}
	err := r.call(ctx, http.MethodGet, "/containers/"+id+"/json", nil, nil, &inspected)
	for _, m := range inspected.Mounts {
		if m.Type == "volume" && launch.IsStage(m.Destination) {
			return launch.Volume{Name: m.Name, Dir: m.Source, Target: m.Destination}, err
		}
	}
	return launch.Volume{}, err
}

func (c copier) Fill(ctx context.Context, volume launch.Volume, archive io.Reader) error {
	// Without copyUIDGID=false all of it, the top too, would be given to the container's user.
	query := url.Values{"path": {volume.Target}, "copyUIDGID": {"false"}}
	resp, err := c.do(ctx, http.MethodPut, "/containers/"+volume.Holder+"/archive", query, http.Header{"Content-Type": {"application/x-tar"}}, archive)
	if err == nil {
		return resp.Body.Close()
	}
	// The cause comes after a kilobyte of the copier's options.
	if _, cause, found := strings.Cut(err.Error(), "}: copier: "); found {
		err = errors.New(cause)
	}
	if c.info.Rootless && strings.Contains(err.Error(), "invalid argument") {
		return fmt.Errorf("%w. The engine's user needs 65536 ids in /etc/subuid and /etc/subgid on its machine", err)
	}
	return err
}

func (c copier) Create(ctx context.Context, spec container.Spec, volume launch.Volume) (launch.Created, error) {
	return c.createSandbox(ctx, spec, c.imageEnv, c.covers, volume)
}

func (c copier) Release(ctx context.Context, volume launch.Volume) error {
	if err := c.removeByID(ctx, volume.Holder, false); err != nil {
		return fmt.Errorf("remove the container that held the files: %w", err)
	}
	return nil
}

func (c copier) Discard(ctx context.Context, volume launch.Volume) error {
	return (&created{Runtime: c.Runtime, id: volume.Holder, volume: volume}).Remove(ctx)
}

func (r *Runtime) removeVolume(ctx context.Context, name string) error {
	return launch.RemoveVolume(ctx, name, func() error {
		if err := r.call(ctx, http.MethodDelete, "/volumes/"+url.PathEscape(name), nil, nil, nil); !isNotFound(err) {
			return err
		}
		return nil
	})
}
