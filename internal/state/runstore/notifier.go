package runstore

import (
	"context"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/paddock-run/paddock/internal/errs/panics"
)

const (
	// safetyPoll is how soon a watched file is looked at, in case its file system sends no notifications.
	safetyPoll = time.Minute
	// ownerPoll is how soon a reader notices that another process has died, which changes no file.
	// It also serves for a file that could not be watched.
	ownerPoll = time.Second
)

// notifier tells subscribers when a file changes. A user may have only 128 inotify
// instances, so a store shares one, and keeps it only while it watches a file.
type notifier struct {
	mu          sync.Mutex
	watcher     *fsnotify.Watcher // nil until it is needed, and while the system has no instance left
	subscribers map[string][]chan struct{}
}

// subscribe sends to changed, without blocking, when this process announces a change to one of the files. With
// foreign, it also does so when another process changes one. Such a notification can be lost, so the subscriber polls too.
func (n *notifier) subscribe(changed chan struct{}, foreign bool, names ...string) (unsubscribe func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if foreign && n.watcher == nil {
		n.watcher = n.startWatcher()
	}
	for _, name := range names {
		n.subscribers[name] = append(n.subscribers[name], changed)
		if foreign && n.watcher != nil {
			_ = n.watcher.Add(name)
		}
	}
	return func() { n.unsubscribe(changed, names) }
}

func (n *notifier) unsubscribe(changed chan struct{}, names []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, name := range names {
		n.subscribers[name] = slices.DeleteFunc(n.subscribers[name], func(c chan struct{}) bool { return c == changed })
		if len(n.subscribers[name]) > 0 {
			continue
		}
		delete(n.subscribers, name)
		if n.watcher != nil {
			_ = n.watcher.Remove(name)
		}
	}
	if n.watcher != nil && len(n.watcher.WatchList()) == 0 {
		idle := n.watcher
		go panics.Handle(func() { _ = idle.Close() }, nil)() // this takes Linux about 10 ms, which would delay the run's result
		n.watcher = nil
	}
}

// pollFor is how long a subscriber may wait for word of a file.
func (n *notifier) pollFor(name string) time.Duration {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.watcher != nil && slices.Contains(n.watcher.WatchList(), filepath.Clean(name)) {
		return safetyPoll
	}
	return ownerPoll
}

func (n *notifier) startWatcher() *fsnotify.Watcher {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return nil
	}
	go panics.Handle(func() {
		for open := true; open; {
			var change fsnotify.Event
			select {
			case change, open = <-watcher.Events:
				n.notify(change.Name)
			case _, open = <-watcher.Errors: // the subscribers' polls make up for lost notifications
			}
		}
	}, nil)()
	return watcher
}

func (n *notifier) notify(name string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, changed := range n.subscribers[name] {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
}

// await returns nil after a notification or a poll, whichever comes first.
func await(ctx context.Context, changed <-chan struct{}, poll <-chan time.Time) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-changed:
	case <-poll:
	}
	return nil
}
