// Package render prints for a person at a terminal, or as JSON for a program. It treats all text from a harness or a
// repository as hostile: such text can neither send an escape nor pass for paddock's own words.
package render

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"text/tabwriter"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/text/termtext"
)

// Complain writes a message of paddock's own to stderr.
func Complain(message string) { fmt.Fprintln(os.Stderr, "paddock:", termtext.Block(message)) }

// NewTable starts a table on stdout. Tabs separate its cells.
func NewTable(heading string) *tabwriter.Writer {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, heading)
	return table
}

// JSON prints each value on a line of stdout.
func JSON[T any](values ...T) error {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	encoder.SetEscapeHTML(false)
	for _, value := range values {
		if err := encoder.Encode(value); err != nil {
			return err
		}
	}
	_, err := os.Stdout.Write(termtext.JSON(lines.Bytes()))
	return err
}

// EventJSON prints an event on a line of stdout.
func EventJSON(e event.Event) error {
	line, err := e.MarshalJSON()
	if err == nil {
		_, err = os.Stdout.Write(append(termtext.JSON(line), '\n'))
	}
	return err
}

// Line makes any text one safe line of bounded length.
func Line(text string) string { return termtext.Line(text, summaryWidth) }

// Aside puts text in brackets, to follow other text. It is empty if text is.
func Aside(text string) string {
	if text == "" {
		return ""
	}
	return " (" + text + ")"
}

// Count returns a number with a noun, in the plural where that is due.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
