package recorder

import (
	"time"
)

// Phase does one step of the run, under a span and in the log.
func (r *Recorder) Phase(name string, step func() error) error {
	return r.trace.Phase(name, r.logged(name, step))
}

// SandboxPhase is Phase for a step that runs programs, whose own spans go below its span.
func (r *Recorder) SandboxPhase(name string, step func() error) error {
	return r.trace.SandboxPhase(name, r.logged(name, step))
}

// TraceVariables carry the current span to a program that starts now.
func (r *Recorder) TraceVariables() map[string]string { return r.trace.Variables() }

// logged leaves the error's text out of the log, since it may quote a command or its output.
func (r *Recorder) logged(name string, step func() error) func() error {
	return func() error {
		began := time.Now()
		err := step()
		r.log.Debug("phase ended", "phase", name, "took", time.Since(began).String(), "failed", err != nil)
		return err
	}
}
