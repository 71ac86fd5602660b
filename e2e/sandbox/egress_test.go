package sandbox

import (
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

// tunnel defines `tunnel HOST:PORT`, which joins stdin and stdout to a CONNECT.
const tunnel = `tunnel() { { printf 'CONNECT %s HTTP/1.1\r\nHost: %s\r\n\r\n' $1 $1; cat; } | nc 127.0.0.1 ${HTTPS_PROXY##*:}; }
`

// site is a server on the test's loopback, which a harness knows as site.test.
type site struct {
	port  int
	visit atomic.Int32
}

func newSite(t *testing.T, handler http.HandlerFunc) *site {
	t.Helper()
	s := &site{}
	s.port = testrig.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		s.visit.Add(1)
		handler(w, r)
	})
	return s
}

func (s *site) flags(more ...string) []string {
	return append(more, "--add-host", "site.test:127.0.0.1", "--env", fmt.Sprint("PORT=", s.port))
}

func (s *site) allowed(more ...string) []string {
	return s.flags(append(more, "--allow", fmt.Sprint("site.test:", s.port))...)
}

func hello(w http.ResponseWriter, r *http.Request) { _, _ = fmt.Fprintln(w, "hello", r.Method) }

func verdicts(run *world.Run) string {
	var all strings.Builder
	for _, e := range world.Bodies[*event.Egress](run) {
		fmt.Fprintf(&all, "%s:%d %v %s%s\n", e.Host, e.Port, e.Allowed, e.Rule, e.Reason)
	}
	return all.String()
}

func TestDenyReachesNothing(t *testing.T) {
	w := world.Parallel(t)
	s := newSite(t, hello)
	run, out := w.Script(tunnel+`not wget -qO- http://site.test:$PORT/; not wget -Y off -qO- http://127.0.0.1:$PORT/
		tunnel site.test:$PORT </dev/null`, s.flags()...)
	assert.Contains(t, out, " 403 ", fmt.Sprint("--allow site.test:", s.port))
	assert.Equal(t, verdicts(run), strings.Repeat(fmt.Sprintf("site.test:%d false not_listed\n", s.port), 2))
	assert.Equal(t, s.visit.Load(), 0)
}

func TestAllowlist(t *testing.T) {
	w := world.Parallel(t)
	s, other := newSite(t, hello), newSite(t, hello)
	w.Adapter = w.Shell(fmt.Sprintf("    network: allowlist\n    allow: ['site.test:%d']", s.port))
	run, out := w.Script(tunnel+fmt.Sprintf(`wget -qO- http://SITE.test:$PORT/
		printf 'PUT / HTTP/1.0\r\n\r\n' | tunnel site.test:$PORT
		not wget -qO- http://site.test:%d/
		tunnel localhost:$PORT </dev/null; tunnel 127.0.0.1:$PORT </dev/null`, other.port), s.flags("--allow", fmt.Sprint("localhost:", s.port))...)
	assert.Contains(t, out, "hello GET", "hello PUT", "--allow-private")
	assert.Equal(t, verdicts(run), fmt.Sprintf(`site.test:%d true site.test:%[1]d
site.test:%[1]d true site.test:%[1]d
site.test:%[2]d false not_listed
localhost:%[1]d false private_address
127.0.0.1:%[1]d false not_listed
`, s.port, other.port))
	assert.Equal(t, s.visit.Load(), 2)
	assert.Equal(t, other.visit.Load(), 0)
}

func TestAReplyArrivesBeforeItsEnd(t *testing.T) {
	t.Parallel()
	for kind, fetch := range map[string]string{
		"connect": `request / | tunnel site.test:$PORT`,
		"plain":   `request http://site.test:$PORT/ | nc 127.0.0.1 ${http_proxy##*:}`,
	} {
		t.Run(kind, func(t *testing.T) {
			w := world.Parallel(t)
			seen := make(chan struct{})
			s := newSite(t, func(w http.ResponseWriter, r *http.Request) {
				_, _ = fmt.Fprintln(w, "piece-1")
				w.(http.Flusher).Flush()
				select {
				case <-seen:
					_, _ = fmt.Fprintln(w, "piece-2")
				case <-r.Context().Done():
				}
			})
			run := w.Start(s.allowed("--timeout", "2m", w.Shell(""), tunnel+`
				request() { printf 'GET %s HTTP/1.1\r\nHost: site.test\r\nConnection: close\r\n\r\n' $1; until [ -e /tmp/piece-2 ]; do sleep 0.05; done; }
				`+fetch+` | while read -r line; do case $line in piece-*) say $line; touch /tmp/$line; esac; done; finish ok`)...)
			run.Await(`"piece-1"`)
			close(seen)
			run.Await(`"piece-2"`)
			run.Wait().Want(event.Success, "")
		})
	}
}

func TestHalfCloseLeavesTheReplyOpen(t *testing.T) {
	w := world.Parallel(t)
	// Not HTTP, which the proxy would frame request by request.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		n, err := io.Copy(io.Discard, conn)
		_, _ = fmt.Fprintln(conn, "read", n, err)
	}()
	s := &site{port: listener.Addr().(*net.TCPAddr).Port}
	_, out := w.Script(tunnel+`head -c 3000000 /dev/zero | tunnel site.test:$PORT`, s.allowed()...)
	assert.Contains(t, out, "read 3000000 <nil>")
}

func TestABulkDownloadIsIntact(t *testing.T) {
	w := world.Parallel(t)
	data := make([]byte, 32<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	s := newSite(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(data) })
	_, out := w.Script(tunnel+fmt.Sprintf(`wget -qO- http://site.test:$PORT/ | sha256sum
		printf 'GET / HTTP/1.0\r\n\r\n' | tunnel site.test:$PORT >/tmp/reply; tail -c %d /tmp/reply | sha256sum`, len(data)), s.allowed()...)
	assert.Equal(t, out, strings.Repeat(fmt.Sprintf("%x  -\n", sha256.Sum256(data)), 2))
}

func TestManyConnections(t *testing.T) {
	const inARow, atOnce = 400, 64
	w := world.Parallel(t)
	var arrived atomic.Int32
	all := make(chan struct{})
	release := sync.OnceFunc(func() { close(all) })
	defer release()
	s := newSite(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/together" {
			if arrived.Add(1) == atOnce {
				release()
			}
			<-all
		}
		hello(w, r)
	})
	run, out := w.Script(fmt.Sprintf(`set +x; for i in $(seq %d); do wget -qO- http://site.test:$PORT/; done
		for i in $(seq %d); do wget -qO- http://site.test:$PORT/together >/tmp/got-$i & done; wait; cat /tmp/got-*`, inARow, atOnce), s.allowed()...)
	assert.Equal(t, strings.Count(out, "hello GET\n"), inARow+atOnce)
	assert.Equal(t, strings.Count(verdicts(run), " true "), inARow+atOnce)
}
