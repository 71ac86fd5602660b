package backend

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/errs/errclass"
	"github.com/paddock-run/paddock/internal/state/runstore"
)

const (
	// orphanWait is how long an engine gets to remove a container that has no owner.
	orphanWait = 30 * time.Second
	// createWait is how long a dead plugin's request for a container may still take effect.
	createWait = 10 * time.Minute
	// An engine that takes slowFailure to fail is left alone for retryWait, since every command waits for the try.
	slowFailure = 5 * time.Second
	retryWait   = time.Hour
)

// ContainerName is the engine's name for a container. The id of a run's main container is the run's.
func ContainerName(id string) string { return "paddock-" + id }

// ErrNoteDamaged marks a run whose container may be in any engine.
var ErrNoteDamaged = errors.New("the container's note is damaged")

// ContainerNote says which engine may hold a run's container. It is nil if none does.
func (p *Pool) ContainerNote(id string) (*runstore.ContainerNote, error) {
	note, err := p.Store.Container(id)
	if err != nil {
		err = errclass.Mark(ErrNoteDamaged, fmt.Errorf(
			"%w. Once the run has ended, remove its container with `docker rm -f %s` or `podman rm -f %[2]s`, and delete that file", err, ContainerName(id)))
	}
	return note, err
}

// RemoveLeftover is for a run that has no other owner. The note stays for another try until the container is surely gone.
func (p *Pool) RemoveLeftover(id string) (err error) {
	note, err := p.ContainerNote(id)
	if err != nil {
		return err
	}
	if note == nil || note.Copied {
		p.Store.ForgetContainer(id)
		return nil
	}
	defer func(began time.Time) {
		if err != nil && time.Since(began) >= slowFailure {
			p.Store.PostponeContainer(id, retryWait)
		}
	}(time.Now())
	ctx, cancel := context.WithTimeout(context.Background(), orphanWait)
	defer cancel()
	engine, err := p.Connect(ctx, request.Caller{Engine: note.Engine})
	if err != nil {
		return err
	}
	found, err := engine.RemoveContainer(ctx, ContainerName(id))
	p.Release(engine, true) // or after Shutdown nobody would close it
	if err == nil && (found || !note.Pending || time.Since(note.Asked) > createWait) {
		p.Store.ForgetContainer(id)
	}
	return err
}
