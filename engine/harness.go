package engine

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/paddock-run/paddock/adapters"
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

	dialogue    *dialogue // with its latest process
	questionIDs map[string]bool
}

// runHarness returns an error only if nothing was launched.
func (r *run) runHarness() (*harness, error) {
	r.noteSession(nil)
	p, err := r.launchFirst(r.launchHarness, r.launch.SessionID)
	if err != nil {
		return nil, r.blameBinary(err)
	}

	h := &harness{questionIDs: map[string]bool{}}
	h.Interpreter = r.adapter.Program().New(interpret.Options{
		Carried: r.session.Carry, AskAgain: r.driver == adapters.ParkResume,
		Emit: func(source event.Source, body event.Body) { r.hear(h, source, body) },
	})
	raw, warner := r.openRawLog(), r.stderrWarner()
	for p != nil {
		h.dialogue = r.openDialogue(h, p)
		h.ending = p.wait(io.MultiWriter(raw, h.dialogue), warner)
		p.exit.feed(h.Interpreter, nil) // the grace may have ended with no output after it
		_ = h.Close()
		h.dialogue.close(h.ending)
		if p = r.launchAgain(h); p != nil {
			raw.endLine()
		}
	}
	raw.close()
	h.stoppedBy = r.stopped()
	return h, nil
}

// launchFirst emits started, and the session if there is one, before the events of the process's connections.
func (r *run) launchFirst(launch func() (*process, error), sessionID string) (*process, error) {
	r.egressGate.Lock()
	defer r.egressGate.Unlock()
	p, err := launch()
	if err != nil {
		return nil, err
	}
	_ = os.Remove(r.journal.Path(pendingFile))
	r.emit(event.FromPaddock, r.started())
	if sessionID != "" {
		r.emit(event.FromPaddock, &event.Session{SessionID: sessionID})
	}
	return p, nil
}

func (r *run) launchHarness() (*process, error) { return r.startProcess(r.harnessExec()) }

func (r *run) harnessExec() link.Exec {
	return link.Exec{Argv: r.launch.Argv, Env: r.environment(r.launch.Env, true), Dir: r.inputs.Root, Stdin: []byte(r.launch.Stdin)}
}

// launchAgain returns nil unless a parked session goes on.
func (r *run) launchAgain(h *harness) (p *process) {
	if !h.dialogue.resumes || h.lost != nil || r.stopped() != nil {
		return nil
	}
	err := r.unpark(h, h.dialogue.grants, h.dialogue.texts)
	if err == nil {
		p, err = r.launchHarness()
	}
	if why, known := errors.AsType[*outcome](err); known {
		r.stop(why)
	} else if err != nil {
		r.stop(needsApproval("the harness could not be resumed with its answer: %v", err))
	} else {
		h.NextProcess()
	}
	return p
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
		b.Model = cmp.Or(b.Model, r.launch.Config["model"])
	}
	if !h.dialogue.take(body) {
		r.emit(source, body)
	}
	// The broker stops a run itself, once the harness has had time to print the answer that crossed the cap.
	if over := r.overBudget(h); over != nil && r.brokered == nil {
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
