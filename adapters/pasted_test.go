package adapters

import (
	"strings"
	"testing"
)

func TestPastedYAMLNamesItsCause(t *testing.T) {
	for source, want := range map[string]string{
		"```yaml\na: 1\n```\n": "f:1: this line is a Markdown fence",
		"a:\u00a01\nb: 2\n":    "f:1: a no-break space",
		"a:\n\tb: 2\n":         "f:2: this line is indented with a tab",
	} {
		if _, err := ParseYAML("f", []byte(source), "one"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", source, err, want)
		}
	}
}
