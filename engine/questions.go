package engine

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/errs/errclass"
)

// Who settled a question, where the answer names no one.
const (
	byCaller  = "caller"
	byPolicy  = "policy"
	byTimeout = "timeout"
	byRunEnd  = "run_ended"
)

// questions are those that wait for the caller.
type questions struct {
	mu      sync.Mutex
	open    map[string]chan request.Answer
	settled time.Time // when the last one closed
}

// Answer replies to a question of a run that this engine owns.
func (e *Engine) Answer(name string, answer request.Answer) error {
	stored, err := e.find(name)
	if err != nil {
		return err
	}
	answer.Responder = cmp.Or(answer.Responder, byCaller)
	if r := e.owned(stored.ID); r == nil || !r.questions.settle(answer) {
		return errclass.Mark(request.ErrNotFound, fmt.Errorf(
			"run %s has no open question %.80q: it was answered or timed out, or another client started the run", stored.ID, answer.ID))
	}
	return nil
}

// settle reports whether answer was the first for an open question.
func (q *questions) settle(answer request.Answer) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	reply, isOpen := q.open[answer.ID]
	if isOpen {
		reply <- answer
		delete(q.open, answer.ID)
		q.settled = time.Now()
	}
	return isOpen
}

// sinceWaiting is how long ago the run last waited for the caller.
func (q *questions) sinceWaiting() time.Duration {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.open) > 0 {
		return 0
	}
	return time.Since(q.settled)
}

// pose opens a question, under an id that no other has, and emits it.
func (r *run) pose(id string, source event.Source, question event.Body) <-chan request.Answer {
	q, reply := &r.questions, make(chan request.Answer, 1)
	q.mu.Lock()
	if q.open == nil {
		q.open = map[string]chan request.Answer{}
	}
	q.open[id] = reply
	q.mu.Unlock()
	r.egressGate.RLock()
	r.emit(source, question)
	r.egressGate.RUnlock()
	return reply
}

// await waits on a question that was posed. With no answer in time, the one returned grants nothing.
func (r *run) await(ctx context.Context, id string, reply <-chan request.Answer, wait time.Duration) request.Answer {
	responder := byRunEnd
	select {
	case answer := <-reply:
		return answer
	case <-time.After(wait):
		responder = byTimeout
	case <-ctx.Done():
	case <-r.ctx.Done():
	}
	r.questions.settle(request.Answer{ID: id, Responder: responder})
	return <-reply // an answer that was accepted at the last moment still counts
}
