package prompt

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The angle brackets, and what a model could take for them.
const (
	opening = "<＜﹤‹\u2329\u3008⟨❮❬❰˂ᐸ≺⧼≮"
	closing = ">＞﹥›\u232a\u3009⟩❯❭❱˃ᐳ≻⧽≯"
)

var brackets = func() *strings.Replacer {
	var pairs []string
	for _, r := range opening {
		pairs = append(pairs, string(r), "&lt;")
	}
	for _, r := range closing {
		pairs = append(pairs, string(r), "&gt;")
	}
	return strings.NewReplacer(pairs...)
}()

// fence names its tags after a hash of the lines. No list of look-alikes is complete, but no line can hold its own hash.
func fence(name, warning, lines string) string {
	if lines == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(lines))
	return fmt.Sprintf("%s\n\n<%s_%x>\n%s</%[2]s_%[3]x>\n", warning, name, sum[:8], lines)
}

// data makes text fit to stand in a fence: clean, on one line, with no tag, and of at most limit characters.
func (p Parts) data(text string, limit int) string {
	// Twice, since flattening can both split a secret and join one.
	text = brackets.Replace(p.Clean(flatten(p.Clean(text))))
	if utf8.RuneCountInString(text) > limit {
		return string([]rune(text)[:limit-1]) + "…"
	}
	return text
}

// flatten makes one space of every run of spaces, line breaks and controls, and drops what cannot be seen.
func flatten(text string) string {
	return strings.Join(strings.Fields(strings.Map(func(r rune) rune {
		switch {
		case unicode.IsControl(r):
			return ' '
		case unicode.Is(unicode.Cf, r):
			return -1
		}
		return r
	}, text)), " ")
}
