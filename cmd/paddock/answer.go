package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/termtext"
	"github.com/paddock-run/paddock/plugin"
)

// answerFromStdin passes on a program's answers, one JSON object a line. A bad one costs only itself.
func answerFromStdin(ctx context.Context, client *plugin.Client, run string) {
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		if strings.TrimSpace(lines.Text()) == "" {
			continue
		}
		if answer, err := parseAnswer(lines.Text()); err != nil {
			complain(fmt.Sprintf(`a line of stdin is not an answer such as {"id": "...", "granted": true}: %v`, err))
		} else if err := client.Answer(ctx, run, answer); err != nil && ctx.Err() == nil {
			complain(err.Error())
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		complain("a line of stdin is over 64 KiB, so no more answers are read")
	}
}

func parseAnswer(line string) (answer plugin.Answer, err error) {
	decoder := json.NewDecoder(strings.NewReader(strings.TrimPrefix(line, "\ufeff")))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&answer)
	return answer, err
}

// prompter puts a run's questions to the person at the terminal, whatever stdin and stdout are.
type prompter struct {
	terminal *os.File
	lines    chan string
}

func newPrompter() (*prompter, error) {
	terminal, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return nil, errors.New("--ask needs a terminal: from a program, add --json and answer on stdin")
	}
	p := &prompter{terminal: terminal, lines: make(chan string, 1)}
	go p.readLines()
	return p, nil
}

// readLines never blocks, so that at most one stale line waits.
func (p *prompter) readLines() {
	defer close(p.lines)
	for lines := bufio.NewScanner(p.terminal); lines.Scan(); {
		select {
		case p.lines <- lines.Text():
		default:
		}
	}
}

// offer asks, if e is a question, until the person answers or the question closes by itself.
func (p *prompter) offer(ctx context.Context, client *plugin.Client, e event.Event) {
	question, ok := e.Body.(*event.ApprovalRequested)
	if !ok || e.Source != event.FromPaddock {
		return
	}
	ctx, closed := context.WithCancel(ctx)
	defer closed()
	go func() {
		defer closed()
		awaitResponse(ctx, client, e, question.ID)
	}()
	select {
	case <-p.lines: // typed before the question was shown, so no answer to it
	default:
	}
	destination := strings.TrimPrefix(question.Capability, "egress:")
	_, _ = fmt.Fprintf(p.terminal, "Let the harness reach %s for the rest of this run? [y/N] ", termtext.Line(destination, 300))
	select {
	case <-ctx.Done():
		_, _ = fmt.Fprintln(p.terminal)
	case line := <-p.lines:
		answer := plugin.Answer{ID: question.ID, Granted: isYes(line), Responder: "terminal"}
		if err := client.Answer(ctx, e.RunID, answer); errors.Is(err, plugin.ErrNotFound) {
			complain("that question has closed")
		}
	}
}

func awaitResponse(ctx context.Context, client *plugin.Client, question event.Event, id string) {
	for e, err := range client.Events(ctx, question.RunID, question.Seq+1) {
		if response, ok := e.Body.(*event.ApprovalResponse); err != nil || ok && e.Source == event.FromPaddock && response.ID == id {
			return
		}
	}
}

func isYes(line string) bool {
	line = strings.ToLower(strings.TrimSpace(line))
	return line == "y" || line == "yes"
}
