package streams

import (
	"io"
	"strings"
	"testing"
)

func TestTailKeepsTheEnd(t *testing.T) {
	var tail Tail
	var all string
	for _, piece := range []string{"first", strings.Repeat("ab", TailBytes), "last"} {
		if n, err := io.WriteString(&tail, piece); n != len(piece) || err != nil {
			t.Fatalf("wrote %d of %d bytes: %v", n, len(piece), err)
		}
		all += piece
		if got := tail.String(); got != all[max(0, len(all)-TailBytes):] {
			t.Errorf("after %d bytes, the tail has %d and is not their end", len(all), len(got))
		}
	}
}
