package engine

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/paddock-run/paddock/adapters/interpret"
	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/link"
)

// harness is the launched agent, and what is known of it once it has ended.
type harness struct {
	*interpret.Interpreter
	ending
	// stoppedBy is set if it did not end of its own accord.
	stoppedBy *outcome
}

// runHarness returns an error only if nothing was launched.
func (r *run) runHarness() (*harness, error) {
	r.noteSession(nil)
	r.egressGate.Lock()
	p, err := r.startProcess(link.Exec{
		Argv: r.launch.Argv, Env: r.environment(r.launch.Env, true), Dir: r.inputs.Root, Stdin: []byte(r.launch.Stdin),
	})
	if err == nil {
		r.emit(event.FromPaddock, r.started())
		if r.launch.SessionID != "" {
			r.emit(event.FromPaddock, &event.Session{SessionID: r.launch.SessionID})
		}
	}
	r.egressGate.Unlock()
	if err != nil {
		return nil, r.blameBinary(err)
	}

	h := &harness{}
	h.Interpreter = r.adapter.Program().New(interpret.Options{
		Carried: r.session.Carry,
		Emit:    func(source event.Source, body event.Body) { r.hear(h, source, body) },
	})
	raw := r.openRawLog()
	h.ending = p.wait(io.MultiWriter(raw, h), r.stderrWarner())
	raw.close()
	_ = h.Close()
	h.stoppedBy = r.stopped()
	return h, nil
}

// hear takes each event that the interpreter makes.
func (r *run) hear(h *harness, source event.Source, body event.Body) {
	switch b := body.(type) {
	case *event.Session:
		known := b.SessionID == r.session.ID
		if r.noteSession(h); known {
			return
		}
	case *event.Usage:
		if r.noteSession(h); r.brokered != nil {
			return // the wire has counted it
		}
	}
	r.emit(source, body)
	r.answer(body)
	if over := r.overBudget(h); over != nil {
		r.stop(over)
	}
}

// stderrWarner makes warnings of the lines that the adapter names, such as retries that show nowhere else.
func (r *run) stderrWarner() func(string) {
	const most = 200
	texts, count := r.adapter.Spec.Stream.StderrWarnings, 0
	return func(line string) {
		if count < most && slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(line, text) }) {
			count++
			r.emit(event.FromHarness, &event.Warning{Text: line})
		}
	}
}

func (r *run) started() *event.Started {
	started := &event.Started{
		Kind: r.adapter.ID, Ref: r.launch.Config["model"], ConfigHash: r.configHash(),
		Image: r.image.ID, Runtime: runtimeHost, UID: r.uid, ParentRunID: r.journal.Parent,
	}
	if r.backend != nil {
		started.Runtime = r.backend.Info().Name
	}
	return started
}

// blameBinary explains an error of startProcess.
func (r *run) blameBinary(err error) error {
	if !errors.Is(err, errNotLaunched) {
		return err
	}
	if r.onHost() {
		return failed(event.ReasonBinary, fmt.Errorf("%w: install it, or leave out --runtime host", err))
	}
	return failed(event.ReasonBinary, fmt.Errorf("in the image, %w: use an image that has it, or correct the adapter's launch.command", err))
}

// answer deals with a question from the harness, which has no one to ask and must not hang.
func (r *run) answer(body event.Body) {
	const responder = "policy"
	var response event.Body
	var wanted string
	switch question := body.(type) {
	case *event.ApprovalRequested:
		response, wanted = &event.ApprovalResponse{ID: question.ID, Responder: responder}, "approval for "+question.Capability
	case *event.InputRequested:
		response, wanted = &event.InputResponse{ID: question.ID, Responder: responder}, "an answer to: "+question.Question
	default:
		return
	}
	if r.adapter.Spec.OnUnanswerable == "deny" {
		r.emit(event.FromPaddock, response)
	} else {
		r.stop(&outcome{event.NeedsApproval, event.ReasonApproval, "the harness needs " + wanted})
	}
}
