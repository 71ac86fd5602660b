package guest

import (
	"os"
	"sync"
	"syscall"
	"time"
)

// maxQuiet is how long the host goes without a pull, since a write through a memory mapping is not announced.
const maxQuiet = 5 * time.Minute

// changeWatch tells whether a pull could find anything new. Each pull watches
// the directories that it lists, until the first change in any of them.
type changeWatch struct {
	changed chan os.Signal // holds one if anything may have changed
	limit   int            // on dirs, each of which holds a descriptor

	mu   sync.Mutex
	dirs map[string]*os.File
}

func newChangeWatch() *changeWatch {
	var descriptors syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &descriptors)
	w := &changeWatch{changed: make(chan os.Signal, 1), limit: int(min(descriptors.Cur/2, 1<<16)), dirs: map[string]*os.File{}}
	w.markChanged() // nothing is watched before the first pull
	return w
}

// add watches a directory. One that cannot be watched counts as changed, so the host keeps pulling.
func (w *changeWatch) add(name string, dir *os.Root) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.dirs[name] != nil {
		return
	}
	if len(w.dirs) >= w.limit {
		w.markChanged()
		return
	}
	file, err := dir.Open(".")
	if err == nil {
		w.dirs[name] = file
		err = signalOnChange(file, w.changed)
	}
	if err != nil {
		w.markChanged()
	}
}

func (w *changeWatch) markChanged() {
	select {
	case w.changed <- syscall.SIGIO:
	default:
	}
}

// wait returns after a change, or when done is closed. Nothing is then watched until the next pull.
func (w *changeWatch) wait(done <-chan struct{}) {
	select {
	case <-w.changed:
	case <-done:
	case <-time.After(maxQuiet):
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, file := range w.dirs {
		_ = file.Close()
	}
	clear(w.dirs)
}
