// Package enginetest is a container runtime that contains nothing, for tests of the engine that need no real one.
//
// Each container is the real paddock-init, run as a plain child and reached over the real link. A relay between
// the two stands in for the kernel: it translates paths and addresses, and reports the limits that were asked for.
// Programs run on this machine as the test's user, so they must be the test's own.
package enginetest

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/images/store"
	"github.com/paddock-run/paddock/internal/link"
)

// Runtime is a [container.Runtime] and a [store.Store] that has every image. Set its fields before a run uses it.
type Runtime struct {
	Engine container.Info
	// Dir holds the directories of a sandbox that gets copies.
	Dir string

	// These may be nil. They let a test play an engine or a kernel that misbehaves.
	OnInspect func(ref string) error
	OnStart   func(container.Spec) error
	OnReady   func(*link.Ready)
	OnExit    func(*link.Exit)
	OnRemove  func() error

	containers sync.Map // by name
}

// Info implements [container.Runtime].
func (r *Runtime) Info() container.Info { return r.Engine }

// Close implements [container.Runtime].
func (r *Runtime) Close() error { return nil }

// Start implements [container.Runtime].
func (r *Runtime) Start(_ context.Context, spec container.Spec) (container.Container, error) {
	if r.OnStart != nil {
		if err := r.OnStart(spec); err != nil {
			return nil, err
		}
	}
	c, err := start(r, spec)
	if err != nil {
		return nil, err
	}
	r.containers.Store(spec.Name, c)
	return c, nil
}

// Container returns the one of that name, or nil if it has been removed.
func (r *Runtime) Container(name string) *Container {
	found, _ := r.containers.Load(name)
	c, _ := found.(*Container)
	return c
}

// RemoveContainer implements [container.Runtime].
func (r *Runtime) RemoveContainer(ctx context.Context, name string) (found bool, err error) {
	if c := r.Container(name); c != nil {
		return true, c.Remove(ctx)
	}
	return false, nil
}

// InspectImage implements [store.Store]. The image has this machine's programs.
func (r *Runtime) InspectImage(_ context.Context, ref string) (image store.Image, err error) {
	if r.OnInspect != nil {
		err = r.OnInspect(ref)
	}
	return store.Image{ID: fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(ref))), Arch: r.Engine.Arch, Env: []string{"PATH=" + os.Getenv("PATH")}}, err
}

// PullImage implements [store.Store].
func (r *Runtime) PullImage(context.Context, string, store.Login, func(store.Progress)) error {
	return errors.ErrUnsupported
}

// BuildImage implements [store.Store].
func (r *Runtime) BuildImage(context.Context, store.Build, func(store.Progress)) error {
	return errors.ErrUnsupported
}

// RemoveImage implements [store.Store].
func (r *Runtime) RemoveImage(context.Context, string) error { return errors.ErrUnsupported }
