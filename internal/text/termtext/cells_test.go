package termtext

import (
	"strings"
	"testing"
)

func TestWrap(t *testing.T) {
	for text, want := range map[string]string{
		"one two three": "one|two|three",
		"abcdefg":       "abcde|fg",
		"ab cd\n\n e":   "ab cd|| e",
		"文書文書":          "文書|文書",
		"abcde\u0301f":  "abcde\u0301|f",
		"abcd❤\ufe0f":   "abcd|❤\ufe0f",
		"\tab":          "   |ab",
	} {
		if got := strings.Join(Wrap(text, 5), "|"); got != want {
			t.Errorf("%q wraps as %q, want %q", text, got, want)
		}
	}
	if rows := Wrap("文書", 1); len(rows) != 2 {
		t.Errorf("one column gives %q", rows)
	}
}

func TestCut(t *testing.T) {
	for text, want := range map[string]string{"abcd": "abcd", "abcde": "abc…", "文書文": "文…"} {
		if got := Cut(text, 4); got != want {
			t.Errorf("%q is cut to %q, want %q", text, got, want)
		}
	}
}
