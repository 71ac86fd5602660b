package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/link"
)

// readerGrace is how long the output of a stopped shell waits for its reader.
const readerGrace = time.Second

// shells are tried in this order. The last is for a PATH that --env has narrowed.
var shells = [][]string{{"bash"}, {"sh"}, {"/bin/sh"}}

// Shell is a run with a shell where its harness would be. What it reads and writes is neither scrubbed nor stored.
type Shell struct {
	request.Shell
	run    *run
	output chan ShellOutput

	launched     chan struct{} // closed once the next two are set
	stdin, sizes *link.Stream
	exit         *link.Exit // nil unless init saw it end
}

// ShellOutput is a piece of one of a shell's two streams.
type ShellOutput struct{ Stdout, Stderr []byte }

// OpenShell starts a run that has the sandbox of the request, which needs no task and no credential.
// The caller goes on with [Shell.Relay].
func (e *Engine) OpenShell(ctx context.Context, req request.Request, asked request.Shell) (*Shell, error) {
	req.Task = cmp.Or(req.Task, strings.Join(append([]string{"shell"}, asked.Command...), " "))
	p, err := e.plan(ctx, req)
	if err != nil {
		return nil, err
	}
	s := &Shell{Shell: asked, output: make(chan ShellOutput), launched: make(chan struct{})}
	if err := p.planShell(s); err != nil {
		return nil, p.refuse(err)
	}
	if s.run, err = e.begin(ctx, p); err != nil {
		return nil, err
	}
	return s, nil
}

func (p *plan) planShell(s *Shell) error {
	switch {
	case p.IdempotencyKey != "":
		return errors.New("a shell cannot be joined a second time: leave out --idempotency-key")
	case len(s.Command) > 0 && s.Command[0] == "", strings.Contains(strings.Join(s.Command, ""), "\x00"):
		return errors.New("the command is empty or holds a NUL: leave it out for a shell")
	case p.RequireDiff || p.schema != nil:
		p.note("--require-diff and --output-schema have no effect on a shell")
	}
	p.shell = s
	return nil
}

// ID is that of the shell's run.
func (s *Shell) ID() string { return s.run.journal.ID }

// Relay passes on the output until the run has its result. If ctx ends or send fails first, the run is cancelled.
func (s *Shell) Relay(ctx context.Context, send func(ShellOutput) error) error {
	defer s.run.stop(cancelled)
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-s.run.ended:
			return nil
		case piece := <-s.output:
			if err := send(piece); err != nil {
				return err
			}
		}
	}
}

// Input waits until the shell takes data. One that has ended, or closed its stdin, goes without.
func (s *Shell) Input(data []byte) {
	if s.awaitLaunch() {
		_, _ = s.stdin.Write(data)
	}
}

// EndInput closes the shell's stdin. A terminal has no such end: Ctrl-D is a key.
func (s *Shell) EndInput() {
	if s.awaitLaunch() {
		_ = s.stdin.CloseWrite()
	}
}

// Resize does nothing to a shell that has no terminal.
func (s *Shell) Resize(size request.WindowSize) {
	if s.awaitLaunch() && s.sizes != nil {
		_ = s.sizes.Send(link.Size(size))
	}
}

func (s *Shell) awaitLaunch() bool {
	select {
	case <-s.launched:
		return true
	case <-s.run.ended:
		return false
	}
}

// runShell stands in for runHarness. Its error is the run's outcome.
func (r *run) runShell() error {
	s := r.shell
	p, err := r.launchFirst(r.launchShell, "")
	if err != nil {
		return err
	}
	if s.stdin = p.stream; s.Terminal != nil {
		// A link that fails here fails the read below too.
		if s.sizes, err = r.link.Open(link.Header{Kind: link.KindResize}); err == nil {
			defer s.sizes.Close()
		}
	}
	close(s.launched)

	exit, err := link.ReadOutput(p.stream, r.shellDeliverer())
	p.release()
	if err != nil {
		return r.explainLoss(err)
	}
	s.exit = &exit
	for _, hit := range r.limitsHit(ending{Exit: exit}) {
		r.warn("%s", hit.detail) // and no more: it may be from a command long past
	}
	if exit.Code != 0 {
		return failed(event.ReasonExitCode, fmt.Errorf("the shell exited with status %d", exit.Code))
	}
	return nil
}

func (r *run) launchShell() (*process, error) {
	s, exec := r.shell, r.harnessExec()
	exec.Stdin = nil
	if terminal := s.Terminal; terminal != nil {
		exec.Terminal = new(link.Size(terminal.Size))
		// The adapter's or the image's would describe another terminal.
		if _, given := r.Env["TERM"]; !given && terminal.Name != "" {
			exec.Env = append(slices.DeleteFunc(exec.Env, func(entry string) bool { return strings.HasPrefix(entry, "TERM=") }), "TERM="+terminal.Name)
		}
	}
	candidates, advice := shells, "the sandbox has neither bash nor sh: name a program that it has after --, or use an image with a shell"
	if len(s.Command) > 0 {
		candidates, advice = [][]string{s.Command}, "the command could not be started"
	}
	var err error
	for _, exec.Argv = range candidates {
		var p *process
		if p, err = r.startProcess(exec); !errors.Is(err, errNotLaunched) {
			return p, err
		}
	}
	return nil, failed(event.ReasonBinary, fmt.Errorf("%s: %w", advice, err))
}

// shellDeliverer holds the shell up for a slow reader, as a pipe would, but not the end of a run that was stopped.
func (r *run) shellDeliverer() func(link.Channel, []byte) {
	unheard := false
	return func(channel link.Channel, data []byte) {
		if unheard {
			return
		}
		piece := ShellOutput{Stdout: bytes.Clone(data)}
		if channel == link.Stderr {
			piece = ShellOutput{Stderr: piece.Stdout}
		}
		select {
		case r.shell.output <- piece:
			return
		case <-r.ctx.Done():
		}
		select {
		case r.shell.output <- piece:
		case <-time.After(readerGrace):
			unheard = true
		}
	}
}

// addShellEnding completes the result of a run that had a shell and no harness.
func (r *run) addShellEnding(result *event.Result) {
	if r.shell == nil || r.shell.stdin == nil {
		return
	}
	if r.brokered != nil {
		result.Usage = r.brokered.meter.Usage()
		if over := exceeded(r.brokered.meter.Excess()); over != nil && r.stopped() == nil {
			over.apply(result) // it exited before the broker stopped it
		}
	}
	if exit := r.shell.exit; exit != nil {
		result.ExitCode = &exit.Code
		if r.hasOwnCgroup() {
			result.PeakMemoryBytes = max(0, exit.PeakMemoryBytes)
		}
	}
	if result.Status == event.Success && result.Changes == nil {
		failed(event.ReasonDiff, fmt.Errorf("the diff could not be made. The files are still in %s", r.workspace.Root())).apply(result)
	}
}
