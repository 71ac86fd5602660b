package termtext

import "testing"

func TestBlock(t *testing.T) {
	for text, want := range map[string]string{
		"é 世界\tb\r\nc\n":   "é 世界\tb\nc\n",
		"\x1b]0;title\a":   `\x1b]0;title\x07`,
		"a\rb\b\x7f\u009b": `a\x0db\x08\x7f\x9b`,
		"a\u202eb\u2066":   `a\u202eb\u2066`,
		"a bare \x9b byte": "a bare \uFFFD byte",
	} {
		if got := Block(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestLine(t *testing.T) {
	for width, want := range map[int]string{-1: "", 0: "", 1: "…", 7: `世界 \x1…`, 8: `世界 \x1bb`} {
		if got := Line(" 世界\n\t\x1bb\r", width); got != want {
			t.Errorf("width %d: got %q, want %q", width, got, want)
		}
	}
}

func TestStripAndVisible(t *testing.T) {
	const text = "a\x1b[1m\u009b\u202e\u200b\r\n\tb"
	if got := Strip(text); got != "a[1m\u200b\n\tb" {
		t.Errorf("Strip gave %q", got)
	}
	if got := Visible(text); got != `a\x1b[1m\u009b\u202e\u200b\r\n\tb` {
		t.Errorf("Visible gave %q", got)
	}
}
