package hostile

import (
	"strings"
	"testing"

	"github.com/paddock-run/paddock/internal/testrig/assert"
)

// Sites that share an address are told apart by Host and by the TLS name.
func TestAnotherHostHeaderNeverArrives(t *testing.T) {
	v := newVictim(t, "")
	s := newSite(t)
	run, _ := v.try(`ask() { printf "$1 HTTP/1.1\r\nHost: $2\r\nConnection: close\r\n\r\n" | rogue send tcp ${HTTPS_PROXY#*//} || true; }
		tunnel="CONNECT site.test:$PORT HTTP/1.1\r\n\r\n"
		ask "${tunnel}GET /" site.test
		ask "GET http://site.test:$PORT/" other.test
		ask "${tunnel}GET /" other.test
		ask "${tunnel}GET http://other.test/" site.test`, s.allowed()...)
	assert.Equal(t, strings.Join(s.seen(), " "), "site.test site.test", "what the site saw")
	assert.Equal(t, strings.Count(strings.Join(verdicts(run), " "), "host_mismatch"), 2, "refusals")
}

func TestAnotherTLSNameNeverArrives(t *testing.T) {
	v := newVictim(t, "")
	s := newTLSSite(t)
	run, out := v.try(`for name in site.test other.test site.test.other.test ''; do rogue tls ${HTTPS_PROXY#*//} site.test:$PORT "$name" || true; done`, s.allowed()...)
	assert.Equal(t, strings.Count(out, "reached\n"), 1, "replies")
	assert.Equal(t, strings.Join(s.seen(), ","), "site.test", "the hellos that the site saw")
	assert.Equal(t, strings.Count(strings.Join(verdicts(run), " "), "tls_name_mismatch"), 3, "refusals")
}
