package engine

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/link"
)

// maxSetupLines is how much of one command's output becomes events. A failure shows the end of it regardless.
const maxSetupLines = 2000

// runSetup runs the request's commands in the sandbox, with none of the adapter's variables and so no key.
func (r *run) runSetup() error {
	for _, command := range r.Setup {
		r.emit(event.FromPaddock, &event.Progress{Phase: "setup", Detail: command})
		// What it leaves running, a database say, is there for the harness.
		p, err := r.startProcess(link.Exec{
			Argv: []string{"/bin/sh", "-c", "exec 1>&2\n" + command}, Env: r.environment(nil, false), Dir: r.inputs.Root, KeepChildren: true,
		})
		if errors.Is(err, errNotLaunched) {
			return failed(event.ReasonSetup, fmt.Errorf("--setup needs a shell in the image: %w", err))
		} else if err != nil {
			return err
		}
		lines := 0
		end := p.wait(new(tail), func(line string) {
			if lines++; lines <= maxSetupLines {
				r.emit(event.FromHarness, &event.Progress{Phase: "setup", Detail: line})
			}
		})
		if end.lost != nil {
			return end.lost
		}
		if end.Code != 0 {
			r.setupOutput = end.stderr
			detail := fmt.Sprintf("the setup command %q exited with status %d", command, end.Code)
			for _, hit := range r.limitsHit(end) {
				detail += ": " + hit.detail
			}
			return failed(event.ReasonSetup, errors.New(detail))
		}
	}
	return nil
}

func (p *plan) checkSetup() error {
	const maxBytes = 100 << 10 // below Linux's limit for one argument
	for _, command := range p.Setup {
		if strings.TrimSpace(command) == "" || strings.Contains(command, "\x00") || len(command) > maxBytes {
			return errors.New("a --setup command is empty, holds a NUL or is over 100 KiB: put a long one in a script")
		}
	}
	return nil
}

// maxLineBytes is how much of a line of stderr is looked at.
const maxLineBytes = 1 << 10

// lineWriter calls each with every line that is not blank.
type lineWriter struct {
	each func(string)
	line []byte
}

func (w *lineWriter) write(text string) {
	for piece := range strings.Lines(text) {
		w.line = append(w.line, piece[:min(len(piece), maxLineBytes-len(w.line))]...)
		if strings.HasSuffix(piece, "\n") {
			w.flush()
		}
	}
}

func (w *lineWriter) flush() {
	if line := bytes.TrimSpace(w.line); len(line) > 0 && w.each != nil {
		w.each(string(line))
	}
	w.line = w.line[:0]
}
