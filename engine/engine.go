// Package engine takes a run from request to result. It is the one package that
// joins adapters, images, containers and the network policy. Hosts do not import
// it: they use package plugin.
//
// Start with [Engine.Start]. plan.go checks a request, run.go lists the phases,
// and outcome.go decides what the result says.
//
// Deprecated: This package is not part of paddock's API. Use package plugin.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"sync"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"

	"github.com/paddock-run/paddock/adapters"
	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/errs/errclass"
	"github.com/paddock-run/paddock/internal/errs/panics"
	"github.com/paddock-run/paddock/internal/report/tracing"
	"github.com/paddock-run/paddock/internal/state/runstore"
)

// Config says where an engine's files are.
type Config struct {
	StateDir string
	// HelperDir holds paddock-init and paddock-echo.
	HelperDir string
	// HostInit is the command that plays init's part under the host runtime.
	HostInit []string
	// MaxRuns is how many runs have a sandbox at once. More wait their turn. Zero means 64.
	MaxRuns int
	// Stderr is told of trouble with tracing. It may be nil.
	Stderr io.Writer
	// Logger is told how runs and recoveries go, and never a secret. Nil means no log.
	Logger hclog.Logger
}

// Engine serves any number of runs at once.
type Engine struct {
	config     Config
	store      *runstore.Store
	gate       adapters.Gate
	runtimes   runtimes
	workers    sync.WaitGroup
	recoveries singleflight.Group
	tracing    *tracing.Provider
	places     *semaphore.Weighted

	mu      sync.Mutex
	active  map[string]*run
	closing *outcome // why every run is to end, once the engine is shutting down
}

// New opens the state directory. The caller ends with [Engine.Shutdown].
func New(config Config) (*Engine, error) {
	store, err := runstore.Open(config.StateDir)
	if err != nil {
		return nil, err
	}
	return &Engine{
		config: config, store: store, gate: adapters.Gate{Dir: store.Path("approvals")}, active: map[string]*run{},
		runtimes: runtimes{factsDir: store.Path(factsDir)},
		tracing:  tracing.NewProvider(config.Stderr), places: semaphore.NewWeighted(int64(cmp.Or(config.MaxRuns, defaultMaxRuns))),
	}, nil
}

// Start checks a request and returns the id of its run, which goes on after ctx ends.
// A request that repeats an idempotency key gets that key's run, whatever else it says.
func (e *Engine) Start(ctx context.Context, req request.Request) (string, error) {
	var r *run
	p, err := e.plan(ctx, req)
	if err == nil {
		r, err = e.begin(ctx, p)
	}
	if err == nil {
		return r.journal.ID, nil
	}
	// A repeat need not be valid any more: its files may be gone, or in use by the first.
	if first, _ := e.store.FindByKey(req.IdempotencyKey); first != nil {
		return first.ID, nil
	}
	return "", err
}

func (e *Engine) begin(ctx context.Context, p *plan) (r *run, err error) {
	if p.parent == nil && p.IdempotencyKey == "" {
		return e.create(p)
	}
	err = e.store.Exclusively(ctx, func() error {
		if err := errors.Join(e.checkKeyIsFree(p.IdempotencyKey), e.checkParentIsUnchanged(p)); err != nil {
			return err
		}
		r, err = e.create(p)
		return err
	})
	return r, err
}

func (e *Engine) checkKeyIsFree(key string) error {
	first, err := e.store.FindByKey(key)
	if first != nil {
		return errclass.Mark(request.ErrActive, fmt.Errorf("run %s has that idempotency key: try again", first.ID))
	}
	return err
}

// checkParentIsUnchanged looks again, now that no other resume or removal can come between.
func (e *Engine) checkParentIsUnchanged(p *plan) error {
	if p.parent == nil {
		return nil
	}
	if err := e.checkResumable(p.parent); err != nil {
		return err
	}
	session, err := p.parent.Session()
	if _, gone := os.Stat(p.parent.WorkspaceDir()); err != nil || (gone == nil) != p.reopens || !reflect.DeepEqual(session, p.planned) {
		return errclass.Mark(request.ErrActive, fmt.Errorf("run %s was resumed or removed just now: try again", p.parent.ID))
	}
	return nil
}

func (e *Engine) create(p *plan) (*run, error) {
	return e.admit(func() (*run, error) {
		journal, err := e.store.Create(p.record())
		if err != nil {
			return nil, errclass.Mark(request.ErrSandbox, fmt.Errorf("storing the run: %w", err))
		}
		r := newRun(e, p, journal)
		if err := r.savePending(); err != nil {
			r.stop(failed(event.ReasonDisk, fmt.Errorf("the task could not be stored: %w", err)))
		}
		return r, nil
	})
}

// admit executes the run that store makes. It holds no lock while store waits for the disk, and a shutdown waits for both.
func (e *Engine) admit(store func() (*run, error)) (*run, error) {
	e.mu.Lock()
	if e.closing != nil {
		e.mu.Unlock()
		return nil, errors.New("the plugin is shutting down")
	}
	e.workers.Add(1)
	e.mu.Unlock()
	defer e.workers.Done()

	r, err := store()
	if err != nil {
		return nil, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.active[r.journal.ID] = r
	if e.closing != nil {
		r.stop(e.closing)
	}
	e.workers.Go(func() {
		defer close(r.ended)
		panics.Handle(r.execute, r.disown)()
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.active, r.journal.ID)
	})
	return r, nil
}

// Cancel asks a run to stop, whichever process owns it. Force skips the grace period of one that this engine owns.
func (e *Engine) Cancel(name string, force bool) error {
	stored, err := e.find(name)
	if err != nil {
		return err
	}
	r := e.owned(stored.ID)
	if r == nil {
		return stored.RequestCancel()
	}
	r.stop(cancelled)
	if force {
		r.hurry()
	}
	return nil
}

// Shutdown cancels every run of this engine and waits for their results. Stored runs stay readable.
func (e *Engine) Shutdown() { e.shutDown(cancelled) }

// HostLost is [Engine.Shutdown] when no caller asked for it, so the runs can be retried. Their results give cause as the detail.
func (e *Engine) HostLost(cause error) {
	e.shutDown(&outcome{event.Cancelled, event.ReasonHostLost, cause.Error()})
}

func (e *Engine) shutDown(why *outcome) {
	e.mu.Lock()
	e.closing = cmp.Or(e.closing, why)
	for _, r := range e.active {
		r.stop(e.closing)
	}
	e.mu.Unlock()
	e.workers.Wait()
	e.runtimes.close()
	e.tracing.Shutdown()
}

func (e *Engine) owned(id string) *run {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.active[id]
}
