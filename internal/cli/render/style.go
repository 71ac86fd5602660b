package render

import (
	"io"
	"os"

	"golang.org/x/term"
)

// color is the parameter of an SGR escape. The terminal's theme picks the shade.
type color string

const (
	uncolored color = ""
	bold      color = "1"
	faint     color = "2"
	red       color = "31"
	green     color = "32"
	yellow    color = "33"
	cyan      color = "36"
)

// labelColors leaves the other labels faint.
var labelColors = map[string]color{
	"agent": cyan, "ok": green, "error": red, "failed": red, "result": bold, "next": bold,
	"refused": yellow, "warning": yellow, "asks": yellow, "review": yellow, "left out": yellow,
}

// style is what an output can show. The zero value is a pipe's.
type style struct {
	columns int // 0 if not known
	escapes bool
}

// styleOf is asked before each piece of output, since a terminal can be resized.
func styleOf(out io.Writer) style {
	file, ok := out.(interface{ Fd() uintptr })
	if !ok {
		return style{}
	}
	columns, _, err := term.GetSize(int(file.Fd()))
	if err != nil {
		return style{}
	}
	kind := os.Getenv("TERM")
	return style{columns: columns, escapes: kind != "" && kind != "dumb" && os.Getenv("NO_COLOR") == ""}
}

// beside is the room next to a margin, or 0 for no bound. The last column stays empty: terminals differ over a full row.
func (s style) beside(margin int) int {
	if s.columns == 0 {
		return 0
	}
	return max(1, s.columns-margin-1)
}

func (s style) paint(c color, text string) string {
	if !s.escapes || c == uncolored || text == "" {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[m"
}
