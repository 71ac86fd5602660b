package hostile

import (
	"strings"
	"testing"
)

// JSON must escape ESC, but may leave the one-character CSI, U+009B, as it is.
func TestJSONAtATerminalHoldsNoEscape(t *testing.T) {
	v := newVictim(t, "")
	live := v.AtTerminal(append([]string{"run", "--json"}, v.arguments(escapes+`finish "$JSON"`)...)...).Wait()
	harmless(t, "run --json", live.Stdout)
	for _, command := range []string{"ls --json", "show --json last", "logs --json last"} {
		harmless(t, command, v.AtTerminal(strings.Fields(command)...).Wait().Stdout)
	}
}
