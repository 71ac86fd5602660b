package hostile

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/internal/testrig/assert"
)

// Providers echo parts of a request. If masking held back only text that starts like the key,
// then where a piece of the reply ends would tell the harness the key, a character at a time.
func TestMaskingConfirmsNoGuessAtTheKey(t *testing.T) {
	v, p := newProvider(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "first line\n", strings.Repeat("#", 200), r.Header.Get("X-Passed"))
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler) // so that the harness sees this piece alone, with no timing
	})
	_, out := v.try(call+`for guess in `+key[:6]+` `+key[:5]+`X; do
			call 'POST /v1/models/small:count' $AGENT_KEY "X-Passed: $guess\r\n" >/tmp/reply
			grep -q 'first line' /tmp/reply; sed '1,/first line/d' /tmp/reply | tr -d '\r\n' | wc -c
		done`, p.flags()...)
	right, wrong, _ := strings.Cut(strings.TrimSpace(out), "\n")
	assert.Equal(t, right, wrong, "bytes after a right guess, beside those after a wrong one")
}
