package termtext

import (
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// emojiStyle widens the character before it.
const emojiStyle = '\ufe0f'

// Width is how many cells safe text takes. Terminals differ over emoji that join, and this is the most they take.
func Width(text string) (total int) {
	for _, r := range text {
		total += cells(r)
	}
	return total
}

func cells(r rune) int {
	switch kind := width.LookupRune(r).Kind(); {
	case r != emojiStyle && unicode.In(r, unicode.Mn, unicode.Me):
		return 0
	case kind == width.EastAsianWide, kind == width.EastAsianFullwidth:
		return 2
	}
	return 1
}

// fitting is the length in bytes of the start of text that fits in columns.
func fitting(text string, columns int) int {
	const maxBytes = 16 << 10 // or marks with no width would make a row without end
	previous := 0
	for at, r := range text {
		columns -= cells(r)
		if columns < 0 && r == emojiStyle && previous > 0 {
			return previous
		} else if columns < 0 || at > maxBytes {
			return at
		}
		previous = at
	}
	return len(text)
}

// Cut ends a line of safe text with an ellipsis if it does not fit.
func Cut(line string, columns int) string {
	if fitting(line, columns) == len(line) {
		return line
	}
	return line[:fitting(line, columns-1)] + "…"
}

// Wrap splits safe text into rows, between words where it can. With no columns it splits only at newlines.
func Wrap(text string, columns int) (rows []string) {
	if columns < 1 {
		return strings.Split(text, "\n")
	}
	columns = max(columns, 2) // so that any character fits
	for line := range strings.SplitSeq(strings.ReplaceAll(text, "\t", "    "), "\n") {
		for end := fitting(line, columns); end < len(line); end = fitting(line, columns) {
			next := end
			if space := strings.LastIndexByte(line[:end+1], ' '); space > 0 {
				end, next = space, space+1
			}
			rows, line = append(rows, line[:end]), line[next:]
		}
		rows = append(rows, line)
	}
	return rows
}
