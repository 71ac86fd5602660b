package main

import (
	"context"
	"errors"
	"io"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/plugin"
)

// console is how a run is shown, and who answers its questions: a program on stdin, or else a person at the terminal.
type console struct {
	print    printer
	asJSON   bool
	answers  io.Reader // nil if stdin held the task
	prompter *prompter
	asked    bool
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
