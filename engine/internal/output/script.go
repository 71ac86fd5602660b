package output

import (
	"errors"
	"fmt"
	"io"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/internal/sandbox"
	"github.com/paddock-run/paddock/engine/internal/verdict"
)

// maxScriptLines is how much of one command's output becomes events. A failure shows the end of it regardless.
const maxScriptLines = 2000

// ScriptError is the failure of a shell command, with the end of its output.
type ScriptError struct {
	*verdict.Outcome
	Output string
}

func (e ScriptError) Unwrap() error { return e.Outcome }

// Script runs a shell command of the operator's as command, whose Argv it sets. step names its phase, its flag and the reason for its failure.
func (r Reader) Script(sb *sandbox.Sandbox, step event.Reason, command sandbox.Command, script string) error {
	r.Events.Emit(event.FromPaddock, &event.Progress{Phase: string(step), Detail: script})
	command.Argv = []string{"/bin/sh", "-c", "exec 1>&2\n" + script}
	p, err := sb.Exec(command)
	if errors.Is(err, sandbox.ErrNotLaunched) {
		return verdict.Failed(step, fmt.Errorf("--%s needs a shell in the image: %w", step, err))
	} else if err != nil {
		return err
	}
	p.EndInput()
	lines := 0
	end := r.Read(p, To{Stdout: io.Discard, StderrLine: func(line string) {
		if lines++; lines <= maxScriptLines {
			r.Events.Emit(event.FromHarness, &event.Progress{Phase: string(step), Detail: line})
		}
	}})
	if end.Lost != nil {
		return end.Lost
	} else if end.Code == 0 {
		return nil
	}
	return ScriptError{verdict.Failed(step, fmt.Errorf("the %s command %q %s", step, script, end.Describe())), end.Stderr}
}
