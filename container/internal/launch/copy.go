package launch

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/container/internal/stage"
	"github.com/paddock-run/paddock/internal/errs/panics"
)

// stagePrefix starts the path at which a container has its whole stage, read-only.
const stagePrefix = "/.paddock-stage-"

// HolderName names the container that holds the stage of the named one, until that exists.
func HolderName(name string) string {
	if name == "" {
		return ""
	}
	return name + "-stage"
}

// IsStage says whether a volume mounted at target is a stage.
func IsStage(target string) bool { return strings.HasPrefix(target, stagePrefix) }

// Volume is a stage on an engine. It is anonymous, so the engine removes it with the last container that has it.
type Volume struct {
	Name   string
	Dir    string // on the engine's machine
	Target string // in a container
	Holder string // the id of the container that it was made with
}

// Copier makes a container whose mounts are copies. The engine takes files only into a container's volume, and
// wants a mount's source to exist first. So the volume is made with a holder, a container that never starts.
type Copier interface {
	// Hold creates the holder, with a volume at target. It sets Holder if that exists, even with an error.
	Hold(ctx context.Context, target string) (Volume, error)
	// Fill unpacks a tar into the volume.
	Fill(ctx context.Context, volume Volume, archive io.Reader) error
	// Create creates the container, which has the volume read-only, beside the spec's mounts.
	Create(ctx context.Context, spec container.Spec, volume Volume) (Created, error)
	// Release removes the holder and leaves the volume.
	Release(ctx context.Context, volume Volume) error
	// Discard removes the holder and the volume.
	Discard(ctx context.Context, volume Volume) error
}

// StartCopied is [Start] for a spec with Copy. After an error no container and no volume is left.
func StartCopied(ctx context.Context, spec container.Spec, engine Copier) (container.Container, error) {
	return Start(ctx, func(steps context.Context) (created Created, err error) {
		// An engine fills a new volume from the image, which cannot have anything at a path that it cannot guess.
		volume, err := engine.Hold(steps, stagePrefix+strings.ToLower(rand.Text()))
		if err == nil {
			err = fill(ctx, spec, func(archive io.Reader) error { return engine.Fill(steps, volume, archive) })
		}
		if err == nil {
			created, err = engine.Create(steps, fromStage(spec, volume), volume)
		}
		if err == nil {
			err = engine.Release(steps, volume)
		}
		if err == nil || volume.Holder == "" {
			return created, err
		}
		undo, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelGrace)
		defer cancel()
		if created != nil {
			err = errors.Join(err, engine.Release(undo, volume), created.Remove(undo))
		}
		return nil, errors.Join(err, engine.Discard(undo, volume))
	})
}

// fill cuts the tar short when ctx ends or a file cannot be read, and still waits for the engine's answer.
// An engine whose request was dropped could be unpacking while its volume is removed.
func fill(ctx context.Context, spec container.Spec, send func(io.Reader) error) error {
	reader, writer := io.Pipe()
	defer context.AfterFunc(ctx, func() { _ = writer.Close() })()
	packed := make(chan error, 1)
	go func() {
		packed <- panics.Catch(func() error { return stage.Write(writer, spec) })
		_ = writer.Close()
	}()
	sendErr := send(io.NopCloser(reader))
	if sendErr == nil {
		_, _ = io.CopyN(io.Discard, reader, 1<<10) // an engine may answer without reading the tar's end mark
	}
	_ = reader.Close()
	switch err := <-packed; {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil && !errors.Is(err, io.ErrClosedPipe):
		return err
	case sendErr != nil:
		return fmt.Errorf("copy the files to the engine: %w", sendErr)
	case err != nil:
		return errors.New("copy the files to the engine: it did not take them all; check its free disk space and its log")
	}
	return nil
}

// fromStage binds each mount from its copy. The engine has labelled its own volume for SELinux.
func fromStage(spec container.Spec, volume Volume) container.Spec {
	spec.Mounts = slices.Clone(spec.Mounts)
	for i := range spec.Mounts {
		spec.Mounts[i].Source, spec.Mounts[i].Relabel = path.Join(volume.Dir, stage.Path(i)), false
	}
	return spec
}
