package files

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/internal/verdict"
	"github.com/paddock-run/paddock/internal/link"
	"github.com/paddock-run/paddock/internal/link/mirror"
)

// Link is the way to the sandbox's init.
type Link interface {
	Open(link.Header) (*link.Stream, error)
	WaitForChanges(context.Context)
	Err() error
	Abort(cause error)
	// Explain says why the link ended, given the error that showed it.
	Explain(error) *verdict.Outcome
}

// mirrored files belong to a sandbox that does not share this machine's. Its changes are written
// to the directories that would have been mounted, so the rest of a run reads them as it always does.
type mirrored struct {
	Config
	link  Link
	trees []*tree // the small and precious ones first
	home  *tree
	local *bound

	stopPulling context.CancelFunc
	puller      sync.WaitGroup
	// room ends, with the reason, when this machine has none for more changes.
	room    context.Context
	endRoom context.CancelCauseFunc

	watch   *link.Stream // init's, since the home and /tmp do not come back
	watcher sync.WaitGroup
	overrun *verdict.Outcome // what that watch found
	failure *verdict.Outcome // why the last changes did not all come back
}

type tree struct {
	target   string
	only     []string // all of it comes back if this is empty
	caseless bool

	mu     sync.Mutex
	mirror *mirror.Tree
	missed mirror.Missed
}

// partName is that of a file on its way in.
func partName(runID string) string { return ".paddock-" + runID }

// Mirror copies the writable mounts to the sandbox, and keeps bringing their changes back. owner may be nil.
func Mirror(ctx context.Context, config Config, to Link, mounts []container.Mount, owner *mirror.Owner) (_ Files, err error) {
	config.Events.Emit(event.FromPaddock, &event.Progress{Phase: "sandbox", Detail: "copying the files"})
	defer context.AfterFunc(ctx, func() { to.Abort(link.ErrClosed) })()
	m := &mirrored{Config: config, link: to}
	if err := m.pushAll(mounts, owner); err != nil && to.Err() != nil {
		return nil, to.Explain(err)
	} else if err != nil {
		return nil, verdict.Failed(event.ReasonWorkspace, err)
	}
	if err := m.startRemoteWatch(); err != nil {
		return nil, err
	}
	// Init holds the sandbox to the limit, so this machine needs only to keep room.
	m.room, m.endRoom = context.WithCancelCause(context.Background())
	if m.local, err = watch(config, 0, m.endRoom); err != nil {
		return nil, err
	}
	if err := markBehind(config.Events.Journal.Run, config.Dirs); err != nil {
		m.local.Close()
		return nil, verdict.Failed(event.ReasonDisk, err)
	}
	var pulling context.Context
	pulling, m.stopPulling = context.WithCancel(context.Background())
	m.puller.Go(config.Events.Stop.Guard(func() { m.keepPulling(pulling) }))
	m.watcher.Go(config.Events.Stop.Guard(m.awaitOverrun))
	return m, nil
}

func (m *mirrored) startRemoteWatch() (err error) {
	order := link.Watch{Limit: m.Limit}
	for _, tree := range m.trees {
		order.Dirs = append(order.Dirs, tree.target)
	}
	var answer link.Verdict
	if m.watch, err = m.link.Open(link.Header{Kind: link.KindWatch}); err == nil {
		err = m.watch.Ask(order, &answer)
	}
	if err != nil {
		return m.link.Explain(err)
	} else if answer.Problem != "" {
		return verdict.Failed(event.ReasonDisk, errors.New(answer.Problem))
	}
	return nil
}

// awaitOverrun returns at the latest after init's last look, which closing the stream asks for.
func (m *mirrored) awaitOverrun() {
	var answer link.Verdict
	if m.watch.Receive(&answer) == nil && answer.Problem != "" {
		m.overrun = verdict.Failed(event.ReasonDisk, errors.New(answer.Problem))
		m.Events.Stop.Kill(m.overrun)
	}
}

func (m *mirrored) Close() Report {
	report := m.local.Close()
	report.Remote = cmp.Or(m.overrun, m.failure)
	return report
}
