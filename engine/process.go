package engine

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"syscall"
	"time"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/errs/errclass"
	"github.com/paddock-run/paddock/internal/errs/panics"
	"github.com/paddock-run/paddock/internal/link"
	"github.com/paddock-run/paddock/internal/text/redact"
)

// killWait is how long init gets to report a kill before the container is taken from under it.
const killWait = 10 * time.Second

// process is something running in the sandbox.
type process struct {
	run             *run
	stream          *link.Stream
	launched, ended chan struct{}
	keeper          sync.WaitGroup
	// release ends the watch on it. A second call does nothing.
	release func()

	exit       *exitWatch    // nil unless it is the harness
	dismissed  chan struct{} // closed to stop it while the run goes on
	holdsStdin bool          // feed closes it, and wait does not
}

// ending is how a process ended.
type ending struct {
	link.Exit
	stderr string
	lost   *outcome // set if the sandbox ended first, and Exit then means nothing
}

// errNotLaunched marks init's word that a program could not be started.
var errNotLaunched = errors.New("not launched")

// startProcess starts a program. From now on a stop of the run reaches it.
func (r *run) startProcess(exec link.Exec) (*process, error) {
	if why := r.stopped(); why != nil {
		return nil, why
	}
	p := &process{run: r, launched: make(chan struct{}), ended: make(chan struct{}), dismissed: make(chan struct{})}
	p.release = sync.OnceFunc(p.endWatch)
	r.onTeardown(func() error { p.release(); return nil })  // for a run that panics while it waits
	p.keeper.Go(panics.Handle(p.stopWithRun, r.link.Abort)) // nothing else would end the process

	var answer link.Launched
	var err error
	if p.stream, err = r.link.Open(link.Header{Kind: link.KindExec}); err == nil {
		if err = p.stream.Send(exec); err == nil {
			err = p.stream.Receive(&answer)
		}
	}
	close(p.launched)
	// With no answer, it may have started all the same.
	r.touched = r.touched || answer.Error == "" && exec.Dir == r.inputs.Root && !exec.FindOnly
	if err != nil {
		p.release()
		return nil, r.explainLoss(err)
	}
	if answer.Error != "" {
		p.release()
		return nil, errclass.Mark(errNotLaunched, errors.New(answer.Error))
	}
	return p, nil
}

func (p *process) endWatch() {
	close(p.ended)
	p.keeper.Wait()
	if p.stream != nil {
		_ = p.stream.Close()
	}
}

// wait closes the process's stdin and passes on its output, until it ends. stderrLine may be nil.
func (p *process) wait(stdout io.Writer, stderrLine func(string)) ending {
	r, limit := p.run, time.Duration(p.run.IdleTimeout)
	idle := time.NewTimer(limit)
	p.keeper.Go(r.guard(func() { p.stopWhenIdle(idle, limit) }))
	if !p.holdsStdin {
		_ = p.stream.CloseWrite()
	}

	var stderr tail
	lines := lineWriter{each: stderrLine}
	keep := func(text string) {
		_, _ = stderr.Write([]byte(text))
		lines.write(text)
	}
	masked := redact.Stream{Set: &r.secrets} // before the tail is cut, which could halve a secret
	freshOut, freshErr := redact.Stream{Set: &r.fresh.Set}, redact.Stream{Set: &r.fresh.Set}
	exit, err := link.ReadOutput(p.stream, func(channel link.Channel, data []byte) {
		idle.Reset(limit)
		if !r.learnTokens() {
			return
		}
		if channel == link.Stdout {
			_, _ = io.WriteString(stdout, freshOut.Next(string(data)))
		} else {
			keep(masked.Next(freshErr.Next(string(data))))
		}
	})
	p.release()
	_, _ = io.WriteString(stdout, freshOut.Flush())
	keep(masked.Next(freshErr.Flush()) + masked.Flush())
	lines.flush()
	end := ending{Exit: exit, stderr: stderr.String()}
	if err != nil {
		end.lost = r.explainLoss(err)
	}
	return end
}

// feed writes lines to stdin, and closes it after the last.
func (p *process) feed(lines <-chan string) {
	for {
		select {
		case <-p.ended:
			return
		case line, more := <-lines:
			if !more {
				_ = p.stream.CloseWrite()
				return
			}
			_, _ = p.stream.Write([]byte(line)) // a harness that has stopped reading goes without
		}
	}
}

// stopWhenParked ends a process that outstays its answers, so that its session can be resumed with them.
func (p *process) stopWhenParked(parked <-chan struct{}) {
	r := p.run
	select {
	case <-p.ended:
		return
	case <-parked:
	}
	for _, signal := range []syscall.Signal{r.stopSignal(), syscall.SIGKILL} {
		select {
		case <-p.ended:
			return
		case <-r.ctx.Done():
			return
		case <-time.After(time.Duration(r.Grace)):
			p.signal(signal)
		}
	}
}

func (p *plan) stopSignal() syscall.Signal {
	if p.shell != nil {
		return syscall.SIGHUP // an interactive one ignores the other two
	}
	if p.adapter.Spec.Launch.StopSignal == "SIGINT" {
		return syscall.SIGINT
	}
	return syscall.SIGTERM
}

// stopWhenIdle does not count time spent waiting for the caller.
func (p *process) stopWhenIdle(idle *time.Timer, limit time.Duration) {
	for {
		select {
		case <-p.ended:
			return
		case <-idle.C:
		}
		quiet := p.run.questions.sinceWaiting()
		if p.exit.answered() {
			quiet = 0 // the exit grace, which is no longer, ends it
		}
		if quiet >= limit {
			p.run.stop(&outcome{event.Stalled, event.ReasonIdle, fmt.Sprintf("no output for %v; --idle-timeout sets the limit", limit)})
			return
		}
		idle.Reset(limit - quiet)
	}
}

// stopWithRun signals, waits out the grace period, kills, and at last cuts the link.
func (p *process) stopWithRun() {
	r := p.run
	select {
	case <-p.ended:
		return
	case <-r.ctx.Done():
	case <-p.dismissed:
	}
	p.signal(r.stopSignal())
	select {
	case <-p.ended:
		return
	case <-r.hurried:
	case <-time.After(time.Duration(r.Grace)):
	}
	p.signal(syscall.SIGKILL)
	select {
	case <-p.ended:
	case <-time.After(killWait):
		r.link.Abort(link.ErrClosed)
	}
}

// signal does not wait, since a frozen link blocks until it is cut.
func (p *process) signal(signal syscall.Signal) {
	r := p.run
	r.signallers.Go(r.guard(func() {
		select {
		case <-p.launched:
			_ = r.link.Notify(link.Header{Kind: link.KindSignal, Signal: int(signal)})
		case <-p.ended:
		}
	}))
}
