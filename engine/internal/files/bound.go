package files

import (
	"context"
	"os"
	"sync"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/internal/layout"
	"github.com/paddock-run/paddock/engine/internal/stop"
	"github.com/paddock-run/paddock/engine/internal/verdict"
	"github.com/paddock-run/paddock/internal/guest/diskuse"
)

// minJournalBytes keeps a small --disk from ending an ordinary conversation.
const minJournalBytes = 16 << 20

// bound files need only a watch, which also keeps them from filling a file system.
type bound struct {
	stop    *stop.Switch
	watcher *diskuse.Watcher
	end     context.CancelFunc
	running sync.WaitGroup
	excess  error
}

// Bind starts to watch directories that the sandbox shares with this machine.
func Bind(config Config) (Files, error) {
	b, err := watch(config, config.Limit, func(error) {})
	if err != nil {
		return nil, err
	}
	return b, nil
}

// watch stops the run, and calls onExcess, when this machine's directories grow by limit or their disk fills.
func watch(config Config, limit int64, onExcess func(error)) (b *bound, err error) {
	if err := os.WriteFile(config.Scratch.Ballast(), make([]byte, layout.BallastBytes), 0o600); err != nil {
		return nil, verdict.Failed(event.ReasonDisk, err)
	}
	b = &bound{stop: config.Events.Stop}
	b.watcher, err = diskuse.Start(b.stop.Context(), diskuse.Config{Paths: config.Dirs, Limit: limit, Marker: config.Scratch.Init(), MarkerInside: layout.Init})
	if err != nil {
		return nil, verdict.Failed(event.ReasonDisk, err)
	}
	if config.Limit > 0 {
		config.Events.Journal.Limit(max(config.Limit, minJournalBytes))
	}
	// The watch outlives a stop, or a grace period would be free of the limit.
	var ctx context.Context
	ctx, b.end = context.WithCancel(context.Background())
	b.running.Go(b.stop.Guard(func() {
		if b.excess = b.watcher.Watch(ctx); b.excess != nil {
			b.stop.Kill(verdict.Failed(event.ReasonDisk, b.excess))
			onExcess(b.excess)
		}
	}))
	return b, nil
}

func (*bound) RefreshLogins() bool { return true }

func (*bound) Flush(bool) {}

func (b *bound) Close() Report {
	defer b.watcher.Close()
	b.end()
	b.running.Wait()
	if b.stop.Why() == nil {
		b.excess = b.watcher.Check(b.stop.Context())
	}
	return Report{Disk: verdict.Failed(event.ReasonDisk, b.excess)}
}
