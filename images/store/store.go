// Package store holds the types that package images shares with the container engines.
//
// Deprecated: This package is not part of paddock's API. Use package plugin.
package store

import (
	"context"
	"errors"
)

// ErrNotFound marks an image that the engine does not have.
var ErrNotFound = errors.New("no such image")

// ErrInUse marks an image that a container or another image needs.
var ErrInUse = errors.New("the image is in use")

// Store is an engine's images. References are fully qualified. A method makes one call to report
// at a time, and none after it has returned.
type Store interface {
	// InspectImage returns an error wrapping [ErrNotFound] for an absent image.
	InspectImage(ctx context.Context, ref string) (Image, error)
	// PullImage fetches an image by tag or digest.
	PullImage(ctx context.Context, ref string, login Login, report func(Progress)) error
	// BuildImage builds and tags, with no credentials, from base images that are present.
	// The error of a failed step holds the step and its output.
	BuildImage(ctx context.Context, build Build, report func(Progress)) error
	// RemoveImage removes a tag, and the image with its last one. It never forces, and leaves the base.
	// The error for an image that is needed wraps [ErrInUse].
	RemoveImage(ctx context.Context, ref string) error
}

// Pusher is a [Store] that can send an image to a registry.
type Pusher interface {
	// PushImage sends the image with this id to ref, and leaves it with no new name.
	PushImage(ctx context.Context, id, ref string, login Login, report func(Progress)) error
}

// Image is an image that the engine has.
type Image struct {
	ID      string // "sha256:..."
	Arch    string
	Env     []string
	Labels  map[string]string
	OnBuild []string // instructions that run when the image is used as a base
}

// Login is a registry credential. The zero value is anonymous.
type Login struct {
	Registry, Username, Password, IdentityToken string
}

// Build is a build whose inputs are staged on disk.
type Build struct {
	Offline    bool // the steps get no network
	Dockerfile []byte
	// ContextDir holds exactly the files to send: an ignore file in it is not applied.
	// Its parent is private to the build, and may be used for temporary files.
	ContextDir string
	Tag        string
	Labels     map[string]string
}

// Progress is one step of a pull, a build or a push.
type Progress struct {
	Phase          string // "pull", "build" or "push"
	Detail         string
	Current, Total int64
	Minor          bool // a byte count or a line of output, which may be dropped
}
