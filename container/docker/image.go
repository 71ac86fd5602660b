package docker

import (
	"context"
	"fmt"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/registry"

	"github.com/paddock-run/paddock/images/store"
)

var _ store.Store = (*Runtime)(nil)

// InspectImage implements [store.Store].
func (r *Runtime) InspectImage(ctx context.Context, ref string) (store.Image, error) {
	found, err := r.api.ImageInspect(ctx, ref)
	if errdefs.IsNotFound(err) {
		return store.Image{}, fmt.Errorf("%w: %s", store.ErrNotFound, ref)
	} else if err != nil {
		return store.Image{}, fmt.Errorf("inspecting image %s: %w", ref, classify(err))
	}
	result := store.Image{ID: found.ID, Arch: found.Architecture}
	if config := found.Config; config != nil {
		result.Env, result.Labels, result.OnBuild = config.Env, config.Labels, config.OnBuild
	}
	return result, nil
}

// PullImage implements [store.Store].
func (r *Runtime) PullImage(ctx context.Context, ref string, login store.Login, report func(store.Progress)) error {
	auth, err := registry.EncodeAuthConfig(registry.AuthConfig{
		ServerAddress: login.Registry,
		Username:      login.Username,
		Password:      login.Password,
		IdentityToken: login.IdentityToken,
	})
	if err != nil {
		return err
	}
	stream, err := r.api.ImagePull(ctx, ref, image.PullOptions{RegistryAuth: auth})
	if err != nil {
		return err
	}
	defer stream.Close()
	return store.ReadPull(stream, ref, report)
}

// RemoveImage implements [store.Store].
func (r *Runtime) RemoveImage(ctx context.Context, ref string) error {
	_, err := r.api.ImageRemove(ctx, ref, image.RemoveOptions{})
	if errdefs.IsConflict(err) {
		return fmt.Errorf("%w: %s", store.ErrInUse, ref)
	}
	return err
}
