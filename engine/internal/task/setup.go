package task

import (
	"errors"
	"fmt"
	"io"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/internal/sandbox"
	"github.com/paddock-run/paddock/engine/internal/verdict"
)

// maxSetupLines is how much of one command's output becomes events. A failure shows the end of it regardless.
const maxSetupLines = 2000

// SetupError is the failure of a setup command, with the end of its output.
type SetupError struct {
	*verdict.Outcome
	Output string
}

func (e SetupError) Unwrap() error { return e.Outcome }

// SetUp holds the harness to the request's version constraint, and then runs the request's setup commands.
func (t *Task) SetUp(sb *sandbox.Sandbox) error {
	if t.plan.Version != nil {
		if _, err := t.Version(sb); err != nil {
			return err
		}
	}
	if len(t.plan.Options.Setup) == 0 {
		return nil
	}
	return t.events.SandboxPhase("setup", func() error {
		for _, script := range t.plan.Options.Setup {
			if err := t.runSetup(sb, script); err != nil {
				return err
			}
		}
		return nil
	})
}

// runSetup gives the script none of the adapter's variables, and so no key.
func (t *Task) runSetup(sb *sandbox.Sandbox, script string) error {
	t.events.Emit(event.FromPaddock, &event.Progress{Phase: "setup", Detail: script})
	command := t.command(t.launch.Command(t.baseEnv(sb), []string{"/bin/sh", "-c", "exec 1>&2\n" + script}))
	command.KeepChildren = true // what it leaves running, such as a database, is there for the harness
	p, err := sb.Exec(command)
	if errors.Is(err, sandbox.ErrNotLaunched) {
		return verdict.Failed(event.ReasonSetup, fmt.Errorf("--setup needs a shell in the image: %w", err))
	} else if err != nil {
		return err
	}
	p.EndInput()
	lines := 0
	end := t.read(sb, p, output{stdout: io.Discard, stderrLine: func(line string) {
		if lines++; lines <= maxSetupLines {
			t.events.Emit(event.FromHarness, &event.Progress{Phase: "setup", Detail: line})
		}
	}})
	if end.Lost != nil {
		return end.Lost
	} else if end.Code == 0 {
		return nil
	}
	detail := fmt.Sprintf("the setup command %q exited with status %d", script, end.Code)
	for _, hit := range end.LimitsHit {
		detail += ": " + hit.Detail
	}
	return SetupError{verdict.Failed(event.ReasonSetup, errors.New(detail)), end.stderr}
}
