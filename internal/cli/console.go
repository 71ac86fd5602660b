package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/plugin"
)

// console is how a run is shown, and who answers its questions: a program on stdin, or else a person at the terminal.
type console struct {
	view     *liveView // nil with --json
	asJSON   bool
	answers  io.Reader // nil if stdin held the task
	prompter *prompter
	asked    bool
}

// open begins to show a run of adapter in dir.
func (c *console) open(adapter, dir string) (closeView func()) {
	if c.asJSON {
		return func() {}
	}
	c.view = newLiveView(os.Stdout, adapter)
	c.view.transcript.dir = dir
	return func() { c.view.close(false) }
}

func (c *console) print(e event.Event) error {
	if c.view == nil {
		return printJSON(e)
	}
	return c.view.print(e)
}

// interrupted never waits for a view in a pipe, whose reader may have stopped.
func (c *console) interrupted(notice string, last bool) {
	if c.view == nil || c.view.closed == nil {
		fmt.Fprintln(os.Stderr, "\n"+notice)
		return
	}
	c.view.interrupted(notice, last)
}

func (c *console) checkSomeoneCanAnswer() (err error) {
	switch {
	case c.asJSON && c.answers == nil:
		return errors.New("with --json, stdin is for answers: give the task as an argument, or use --request")
	case !c.asJSON && c.prompter == nil:
		if c.prompter, err = newPrompter(); err != nil {
			return errors.New("there is no terminal to ask at: from a program, add --json and answer on stdin")
		}
	}
	return nil
}

// seekAnswer is the first to read any input, so a run that asks nothing leaves stdin to a shell's loop.
func (c *console) seekAnswer(ctx context.Context, client *plugin.Client, question event.Event) {
	if c.view != nil {
		c.view.pause(true)
		defer c.view.pause(false)
	}
	if !c.asked {
		c.asked = true
		if err := c.checkSomeoneCanAnswer(); err != nil {
			complain("the run's questions will time out, since " + err.Error())
		} else if c.asJSON {
			go answerFromStdin(ctx, client, question.RunID, c.answers) // a read of stdin cannot be interrupted, so nothing waits for it
		}
	}
	if c.prompter != nil {
		c.prompter.offer(ctx, client, question)
	}
}
