package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/images"
	"github.com/paddock-run/paddock/images/store"
	"github.com/paddock-run/paddock/internal/errclass"
	"github.com/paddock-run/paddock/internal/runstore"
	"github.com/paddock-run/paddock/internal/worktree"
)

// PruneOptions says what [Engine.Prune] removes.
type PruneOptions struct {
	Cutoff time.Time // what was used since then stays
	DryRun bool
	// FindEngine is called only if an image is old enough.
	FindEngine func() (container.Endpoint, error)
	Report     func(Pruned)
}

// Pruned is one thing that was removed or, in a dry run, would be.
type Pruned struct {
	Kind     string    `json:"kind"` // run, pack or image
	Name     string    `json:"name"`
	LastUsed time.Time `json:"last_used"`
	Kept     string    `json:"kept,omitempty"` // why it stays after all
}

func (e *Engine) ledger() images.Ledger { return images.Ledger(e.store.Path("images")) }

// Prune removes ended runs, the packs that no other run needs, and the images built from this state
// directory. A failure with one kind does not keep the others.
func (e *Engine) Prune(ctx context.Context, opts PruneOptions) error {
	e.sweep()
	gone, runsErr := e.pruneRuns(ctx, opts)
	packsErr := worktree.PruneCache(ctx,
		worktree.PruneOptions{CacheDir: e.store.Path("cache"), WorkDir: e.store.Path("work"), Cutoff: opts.Cutoff, Gone: gone, DryRun: opts.DryRun},
		func(name string, lastUsed time.Time) {
			opts.Report(Pruned{Kind: "pack", Name: name, LastUsed: lastUsed.UTC()})
		})
	if packsErr != nil {
		packsErr = fmt.Errorf("pruning packs: %w", packsErr)
	}
	return errors.Join(runsErr, packsErr, e.pruneImages(ctx, opts))
}

// pruneRuns takes a run together with its resumes, and returns the workspaces that a dry run would remove.
func (e *Engine) pruneRuns(ctx context.Context, opts PruneOptions) (gone []string, err error) {
	listed, err := e.store.List()
	var workspaces []string
	families := map[string][]*runstore.Run{}
	for _, run := range listed {
		if families[run.Workspace] == nil {
			workspaces = append(workspaces, run.Workspace)
		}
		families[run.Workspace] = append(families[run.Workspace], run)
	}
	for _, workspace := range workspaces {
		if ctx.Err() != nil {
			return gone, ctx.Err()
		}
		pruned, failed := e.pruneFamily(families[workspace], opts)
		if pruned && opts.DryRun { // otherwise the disk says, since a resume may have kept it
			gone = append(gone, workspace)
		}
		err = errors.Join(err, failed)
	}
	return gone, err
}

// pruneFamily takes its runs newest first. A resume that starts meanwhile keeps the files, as it does after `rm`.
func (e *Engine) pruneFamily(family []*runstore.Run, opts PruneOptions) (bool, error) {
	last, err := family[0].Result()
	switch {
	case errors.Is(err, fs.ErrNotExist): // removed since it was listed
		return false, nil
	case err != nil:
		return false, fmt.Errorf("run %s has no age (%w): `paddock rm %[1]s` removes it", family[0].ID, err)
	case last == nil || !last.Time.Before(opts.Cutoff):
		return false, nil
	}
	for _, run := range family {
		if why := checkEvicted(run); why != nil {
			opts.Report(Pruned{Kind: "run", Name: run.ID, LastUsed: last.Time, Kept: why.Error()})
			return false, nil //nolint:nilerr // it has been reported
		}
	}
	for _, run := range family {
		if !opts.DryRun {
			if err := e.remove(run); err != nil {
				return false, fmt.Errorf("removing run %s: %w", run.ID, err)
			}
		}
		opts.Report(Pruned{Kind: "run", Name: run.ID, LastUsed: last.Time})
	}
	return true, nil
}

func (e *Engine) pruneImages(ctx context.Context, opts PruneOptions) error {
	// A live run may have its image and no container yet.
	live, err := e.store.Unfinished()
	if err != nil {
		return err
	}
	for _, run := range live {
		if run.Created.Before(opts.Cutoff) {
			opts.Cutoff = run.Created
		}
	}
	unused := e.ledger().UnusedSince(opts.Cutoff)
	if len(unused) == 0 {
		return nil
	}
	var req request.Request
	if req.Caller.Engine, err = opts.FindEngine(); err != nil {
		req.Caller.EngineError = err.Error()
	}
	engine, err := e.runtimes.connect(ctx, req)
	if err != nil {
		return errclass.Mark(request.ErrSandbox, fmt.Errorf("no image was pruned: %w", err))
	}
	defer e.runtimes.release(engine, false)
	if engine.images == nil {
		return errclass.Mark(request.ErrInvalid, errors.New("no image was pruned, since a cluster keeps its own: choose docker or podman"))
	}
	for _, built := range unused {
		if failed := pruneImage(ctx, engine.images, built, opts); failed != nil {
			err = errors.Join(err, fmt.Errorf("removing image %s: %w", built.Tag, failed))
		}
	}
	return err
}

func pruneImage(ctx context.Context, engine store.Store, built images.Built, opts PruneOptions) error {
	if ours, err := built.In(ctx, engine); !ours {
		return err
	}
	pruned := Pruned{Kind: "image", Name: built.Tag, LastUsed: built.LastUsed.UTC()}
	if !opts.DryRun {
		if err := built.Remove(ctx, engine); errors.Is(err, store.ErrInUse) {
			pruned.Kept = "in use"
		} else if err != nil {
			return err
		}
	}
	opts.Report(pruned)
	return nil
}
