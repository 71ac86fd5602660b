package docker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/registry"

	"github.com/paddock-run/paddock/container/internal/reach"
	"github.com/paddock-run/paddock/images/store"
)

var (
	_ store.Store  = (*Runtime)(nil)
	_ store.Pusher = (*Runtime)(nil)
)

// untagTime bounds the removal of a tag, which cancellation does not stop.
const untagTime = 30 * time.Second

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
func (r *Runtime) PullImage(ctx context.Context, ref string, login store.Login, report func(store.Progress)) (err error) {
	defer func() { err = reach.ClassifyTransfer(ctx, err, r.ping) }()
	auth, err := encodeLogin(login)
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

func encodeLogin(login store.Login) (string, error) {
	return registry.EncodeAuthConfig(registry.AuthConfig{
		ServerAddress: login.Registry,
		Username:      login.Username,
		Password:      login.Password,
		IdentityToken: login.IdentityToken,
	})
}

// PushImage implements [store.Pusher]. Docker pushes only a tag, so the image has one for the while.
func (r *Runtime) PushImage(ctx context.Context, id, ref string, login store.Login, report func(store.Progress)) (err error) {
	defer func() { err = reach.ClassifyTransfer(ctx, err, r.ping) }()
	auth, err := encodeLogin(login)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.untag(ctx, id, ref)) }()
	if err := r.api.ImageTag(ctx, id, ref); err != nil {
		return err
	}
	stream, err := r.api.ImagePush(ctx, ref, image.PushOptions{RegistryAuth: auth})
	if err != nil {
		return err
	}
	defer stream.Close()
	return store.ReadPush(stream, ref, report)
}

// untag spares an image's only name, since the image would go with it.
func (r *Runtime) untag(ctx context.Context, id, ref string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), untagTime)
	defer cancel()
	tagged, err := r.api.ImageInspect(ctx, ref)
	if err == nil && tagged.ID == id && len(tagged.RepoTags) > 1 {
		_, err = r.api.ImageRemove(ctx, ref, image.RemoveOptions{})
	}
	if err != nil && !errdefs.IsNotFound(err) {
		return fmt.Errorf("remove the tag %s: %w", ref, err)
	}
	return nil
}

// RemoveImage implements [store.Store].
func (r *Runtime) RemoveImage(ctx context.Context, ref string) error {
	_, err := r.api.ImageRemove(ctx, ref, image.RemoveOptions{})
	if errdefs.IsConflict(err) {
		return fmt.Errorf("%w: %s", store.ErrInUse, ref)
	}
	return err
}
