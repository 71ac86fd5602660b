package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"strconv"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/errs/errclass"
	"github.com/paddock-run/paddock/internal/errs/panics"
	"github.com/paddock-run/paddock/internal/fsutil/tempdir"
	"github.com/paddock-run/paddock/internal/state/runstore"
)

const (
	// orphanWait is how long an engine gets to remove a container that has no owner, and then how long that gets to die.
	orphanWait = 30 * time.Second
	// createWait is how long a dead plugin's request for a container may still take effect.
	createWait = 10 * time.Minute
	// An engine that takes slowFailure to fail is left alone for retryWait, since every command waits for the try.
	slowFailure = 5 * time.Second
	retryWait   = time.Hour
)

func containerName(runID string) string { return "paddock-" + runID }

// Tidy is for the start of a plugin. It finishes the runs of dead ones, and removes the containers and files that they left.
func (e *Engine) Tidy() {
	left := e.store.LeftContainers() // first, or an engine that fails the sweep would be waited for twice
	e.sweep()
	var removals sync.WaitGroup
	for _, id := range left {
		removals.Go(panics.Handle(func() { _ = e.removeContainer(id) }, nil))
	}
	tempdir.Sweep(e.store.Path("tmp"), "paddock-*")
	tempdir.Sweep(e.store.Path("cache"), "tmp-*")
	tempdir.Sweep(e.store.Path("locks"), "*.lock") // at worst, a run that has just opened one builds beside another
	removals.Wait()
}

// noteContainer lets a later plugin find the container, unless that would take a password.
func (r *run) noteContainer() error {
	if address, err := url.Parse(r.backend.endpoint.Host); err == nil {
		if _, has := address.User.Password(); has {
			return nil
		}
	}
	return r.journal.NoteContainer(r.backend.endpoint)
}

var errNoteDamaged = errors.New("the container's note is damaged")

func (e *Engine) containerNote(id string) (*runstore.ContainerNote, error) {
	note, err := e.store.Container(id)
	if err != nil {
		err = errclass.Mark(errNoteDamaged, fmt.Errorf(
			"%w. Once the run has ended, remove its container with `docker rm -f %s` or `podman rm -f %[2]s`, and delete that file", err, containerName(id)))
	}
	return note, err
}

// removeContainer is for a run that has no other owner. The note stays for another try until the container is surely gone.
func (e *Engine) removeContainer(id string) (err error) {
	note, err := e.containerNote(id)
	if err != nil {
		return err
	}
	if note == nil || note.Copied {
		e.store.ForgetContainer(id)
		return nil
	}
	defer func(began time.Time) {
		if err != nil && time.Since(began) >= slowFailure {
			e.store.PostponeContainer(id, retryWait)
		}
	}(time.Now())
	ctx, cancel := context.WithTimeout(context.Background(), orphanWait)
	defer cancel()
	engine, err := e.runtimes.connect(ctx, request.Request{Caller: request.Caller{Engine: note.Engine}})
	if err != nil {
		return err
	}
	found, err := engine.RemoveContainer(ctx, containerName(id))
	e.runtimes.release(engine, true) // or after Shutdown nobody would close it
	if err == nil && (found || !note.Pending || time.Since(note.Asked) > createWait) {
		e.store.ForgetContainer(id)
	}
	return err
}

// endSandbox stops a container with no help from its engine. Docker's outlive the daemon, and would work on until the lease ends.
func endSandbox(r *recorder, removal error) {
	ctx, cancel := context.WithTimeout(context.Background(), orphanWait)
	defer cancel()
	if errors.Is(removal, errNoteDamaged) { // so the container may be another state directory's
		r.warn("%v", removal)
	} else if removal != nil {
		r.warn("the engine did not remove the container, so paddock will ask again at a later start: %v", removal)
		for killSandbox(r.journal.ID) && ctx.Err() == nil {
			time.Sleep(lockPoll)
		}
	}
	if !awaitInit(ctx, r.journal.Run) {
		r.warn("the container is still running, so the diff may lack its last changes")
	}
}

const lockPoll = 20 * time.Millisecond

// killSandbox kills each process that has this run's own copy of init mounted as init, and says whether there was one.
// It finds none where the container is in a virtual machine or under gVisor.
func killSandbox(runID string) (found bool) {
	mount := []byte(path.Join("/", runID, scratchDir, "init") + " " + initPath + " ")
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		process, _ := os.FindProcess(pid) // first, since it holds on to the process and not to its number
		if mounts, _ := os.ReadFile(path.Join("/proc", entry.Name(), "mountinfo")); bytes.Contains(mounts, mount) {
			found = process.Kill() == nil || found
		}
		_ = process.Release()
	}
	return found
}

// awaitInit waits for the lock that init holds on its own file while it lives.
func awaitInit(ctx context.Context, stored *runstore.Run) bool {
	lock := flock.New(stored.Path(scratchDir, "init"), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	_, err := lock.TryLockContext(ctx, lockPoll)
	return !errors.Is(err, context.DeadlineExceeded)
}
