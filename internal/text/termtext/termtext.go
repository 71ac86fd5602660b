// Package termtext makes a harness's text safe to print on a terminal.
package termtext

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Block shows control characters, and those that reorder text, as escapes. Newlines and tabs stay.
func Block(text string) string {
	var safe strings.Builder
	for _, r := range strings.ReplaceAll(text, "\r\n", "\n") {
		switch {
		case r == '\n' || r == '\t':
			safe.WriteRune(r)
		case unicode.IsControl(r):
			fmt.Fprintf(&safe, `\x%02x`, r)
		case unicode.Is(unicode.Bidi_Control, r):
			fmt.Fprintf(&safe, `\u%04x`, r)
		default:
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// JSON escapes the controls that an encoder may leave as they are. The value stays the same.
func JSON(encoded []byte) []byte {
	safe := make([]byte, 0, len(encoded))
	for _, r := range string(encoded) {
		if r > '~' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			safe = fmt.Appendf(safe, `\u%04x`, r)
		} else {
			safe = utf8.AppendRune(safe, r)
		}
	}
	return safe
}

// Line is Block on one line of at most width characters.
func Line(text string, width int) string {
	if width < 1 {
		return ""
	}
	runes := []rune(Block(strings.Join(strings.Fields(text), " ")))
	if len(runes) > width {
		return string(runes[:width-1]) + "…"
	}
	return string(runes)
}
