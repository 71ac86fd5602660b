package render

import (
	"fmt"
	"io"
	"strings"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/text/termtext"
)

// Question returns the id of an open question, and the prompt for it at a terminal. It cuts none of the harness's
// words, since a grant covers all of them.
func Question(terminal io.Writer, e event.Event) (id, prompt string) {
	s := styleOf(terminal)
	switch question := e.Body.(type) {
	case *event.ApprovalRequested:
		if e.Source == event.FromPaddock {
			destination := termtext.Line(strings.TrimPrefix(question.Capability, "egress:"), 300)
			return question.ID, "Let the harness reach " + destination + " for the rest of this run? [y/N] "
		}
		return question.ID, "The harness asks for approval, in its own words:\n" +
			quoted(s, question.Capability) + quoted(s, question.Rationale) + "Grant it? No stops the run. [y/N] "
	case *event.InputRequested:
		prompt = "The harness asks, in its own words:\n" + quoted(s, question.Question)
		for i, option := range question.Options {
			prompt += quoted(s, fmt.Sprintf("%d. %s", i+1, option))
		}
		return question.ID, prompt + "Your answer (none stops the run): "
	}
	return "", ""
}

// Quote puts text behind a margin, so that it cannot pass for paddock's.
func Quote(terminal io.Writer, text string) string { return quoted(styleOf(terminal), text) }

func quoted(s style, text string) string {
	const bar = "  | "
	if text == "" {
		return ""
	}
	return bar + strings.Join(termtext.Wrap(strings.TrimSuffix(termtext.Block(text), "\n"), s.beside(len(bar))), "\n"+bar) + "\n"
}
