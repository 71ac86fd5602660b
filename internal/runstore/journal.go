package runstore

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/safefs"
)

const (
	journalFile = "events.jsonl"
	resultFile  = "result.json"
	// MaxJournalBytes bounds a run's events. Only the result may pass it.
	MaxJournalBytes = 512 << 20
)

// ErrFull is returned once a journal has reached its cap.
var ErrFull = errors.New("the run's events passed their limit")

// Journal is the owner's handle on a run. Line N of its file is the event with seq N.
type Journal struct {
	*Run
	lock *os.File

	mu      sync.Mutex
	file    *os.File
	limit   int64
	size    int64
	seq     uint64
	result  []byte // the result's line, once written
	changed chan struct{}
}

// openJournal continues after the last whole line, which is not the end of the file after a crash.
func openJournal(run *Run, lock *os.File) (*Journal, error) {
	file, err := os.OpenFile(run.Path(journalFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	j := &Journal{Run: run, lock: lock, file: file, limit: MaxJournalBytes}
	var last []byte
	for reader := bufio.NewReader(file); ; j.seq++ {
		line, err := reader.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, errors.Join(err, file.Close())
		}
		last, j.size = line, j.size+int64(len(line))
	}
	var e event.Event
	if json.Unmarshal(last, &e) == nil && e.Body.Type() == "result" {
		j.result = last
	}
	if err := file.Truncate(j.size); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return j, nil
}

// Append adds an event. Nothing follows a result.
func (j *Journal) Append(source event.Source, body event.Body) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.result != nil {
		return errors.New("the run has ended")
	}
	line, err := event.Event{Seq: j.seq + 1, Time: time.Now().UTC(), RunID: j.ID, Source: source, Body: body}.MarshalJSON()
	if err != nil {
		return err
	}
	line = append(line, '\n')
	_, isResult := body.(*event.Result)
	if !isResult && j.size+int64(len(line)) > j.limit {
		return fmt.Errorf("%w of %d MiB", ErrFull, j.limit>>20)
	}
	if _, err := j.file.WriteAt(line, j.size); err != nil {
		return errors.Join(err, j.file.Truncate(j.size))
	}
	j.seq++
	j.size += int64(len(line))
	if isResult {
		j.result = line
	} else {
		j.wake() // readers of a result wait for Close, so that they find the run finished
	}
	return nil
}

// Limit lowers the cap.
func (j *Journal) Limit(bytes int64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.limit = min(j.limit, bytes)
}

// HasResult says whether the result has been written.
func (j *Journal) HasResult() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.result != nil
}

// Changed returns a channel that is closed at the next event.
func (j *Journal) Changed() <-chan struct{} {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.changed == nil {
		j.changed = make(chan struct{})
	}
	return j.changed
}

func (j *Journal) wake() {
	if j.changed != nil {
		close(j.changed)
		j.changed = nil
	}
}

// Close gives up the run. With no result written, it is left for [Run.Adopt].
func (j *Journal) Close() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	defer j.wake()
	var err error
	if j.result != nil {
		// The copy spares a listing from reading every journal.
		if err = errors.Join(j.file.Sync(), safefs.WriteAtomic(j.Path(resultFile), j.result, 0o600)); err == nil {
			err = os.Remove(j.activePath())
		}
	}
	return errors.Join(err, j.file.Close(), j.lock.Close())
}

// Result returns the run's last event, or nil while it has none.
func (r *Run) Result() (*event.Event, error) {
	if r.Active() {
		return nil, nil
	}
	data, err := os.ReadFile(r.Path(resultFile))
	if err != nil {
		return nil, err
	}
	e := new(event.Event)
	return e, json.Unmarshal(data, e)
}
