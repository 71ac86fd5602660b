// Command orchestrator runs three tasks at once through one plugin, answers an
// approval, and sends one task back with feedback. Run it in any repository:
//
//	orchestrator BATCH
//
// It uses the scripted echo harness, so it needs no key. Run again with the
// same batch, it finds the runs that it made and repeats only those that were
// cut short.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/plugin"
)

const maxAttempts = 3

var errCutShort = errors.New("cut short")

type task struct {
	name, statement string
	want, feedback  string // what the diff must hold, and what to say if it does not
}

var tasks = []task{
	{name: "changelog", statement: "write CHANGELOG.md First release", want: "+First release"},
	{name: "release", statement: "ask tag-release\nwrite VERSION 1.0.0", want: "+1.0.0"},
	{name: "greeting", statement: "write greeting.txt hello", want: "+hello, world", feedback: "write greeting.txt hello, world"},
}

type orchestrator struct {
	client *plugin.Client
	batch  string
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: orchestrator BATCH")
	}
	if err := runBatch(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func runBatch(batch string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	client, err := plugin.Start(plugin.Options{})
	if err != nil {
		return err
	}
	defer client.Close()
	var group errgroup.Group
	for _, t := range tasks {
		group.Go(func() error { return orchestrator{client, batch}.complete(ctx, t) })
	}
	return group.Wait()
}

// complete reviews each attempt, and resumes one that falls short with the feedback.
func (o orchestrator) complete(ctx context.Context, t task) error {
	request := plugin.Request{Adapter: "echo", Task: t.statement, Labels: map[string]string{"batch": o.batch, "task": t.name}}
	for attempt := 1; attempt <= maxAttempts; attempt++ {
		request.IdempotencyKey = fmt.Sprint(o.batch, "/", t.name, "/", attempt)
		run, err := o.client.Run(ctx, request)
		if err != nil {
			return fmt.Errorf("%s: %w", t.name, err)
		}
		var diff strings.Builder
		if err = o.follow(ctx, run); err == nil {
			err = o.client.Diff(ctx, run.ID, &diff)
		}
		if errors.Is(err, errCutShort) && ctx.Err() == nil {
			fmt.Printf("%s: %v, run %s\n", t.name, err, run.ID)
			continue // its key would only find it again
		} else if err != nil {
			return fmt.Errorf("%s: run %s: %w", t.name, run.ID, err)
		}
		if strings.Contains(diff.String(), t.want) {
			fmt.Printf("%s: accepted, run %s\n%s", t.name, run.ID, &diff)
			return nil
		}
		fmt.Printf("%s: sent back, run %s\n", t.name, run.ID)
		request.Resume, request.Task = run.ID, t.feedback
	}
	return fmt.Errorf("%s: not accepted after %d attempts", t.name, maxAttempts)
}

// follow answers a run's questions, and returns nil if it succeeds.
func (o orchestrator) follow(ctx context.Context, run *plugin.Run) error {
	for e, err := range run.Events() {
		if err != nil {
			return err
		}
		switch body := e.Body.(type) {
		case *event.ApprovalRequested:
			answer := plugin.Answer{ID: body.ID, Granted: body.Capability == "tag-release", Responder: "release-policy"}
			// A run that was found again replays questions that have closed.
			if err := o.client.Answer(ctx, run.ID, answer); err != nil && !errors.Is(err, plugin.ErrNotFound) {
				return err
			}
		case *event.Result:
			if body.Status == event.Cancelled || body.Retryable {
				return fmt.Errorf("%w (%s): %q", errCutShort, body.Reason, body.Detail)
			} else if body.Status != event.Success {
				return fmt.Errorf("%s (%s): %q", body.Status, body.Reason, body.Detail)
			}
		}
	}
	return nil
}
