package netpolicy

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

// Each script is a conversation, byte for byte, in steps of "who verb text".
// A step waits for the one before it, so anything held back in a buffer fails.
var conversations = map[string][]string{
	"headers": {
		"client says GET http://SITE.test.:80/a%2Fb/../c?q=|#f HTTP/1.1\nHost: other.test\nPragma: no-cache\n" +
			"Proxy-Authorization: x\nProxy-Connection: x\nConnection: X-Hop\nX-Hop: 1\nKeep-Alive: 1\nTE: gzip\nUpgrade: x\n\n",
		"site hears GET /a%2Fb/../c?q=| HTTP/1.1\nHost: site.test\nPragma: no-cache\n\n",
		"site says HTTP/1.1 302 Moved\nLocation: http://other.test/\nConnection: close, X-Hop\nX-Hop: 1\nProxy-Authenticate: x\nContent-Length: 0\n\n",
		"client hears HTTP/1.1 302 Moved\nContent-Length: 0\nLocation: http://other.test/\n\n",
		"site ends",
	},
	"chunks both ways at once, with trailers": {
		"client says POST http://site.test HTTP/1.1\nTransfer-Encoding: chunked\nContent-Length: 1\nTrailer: Sum\n\n2;x=y\nab\n",
		"site hears POST / HTTP/1.1\nHost: site.test\nTrailer: Sum\nTransfer-Encoding: chunked\n\n2\nab\n",
		"site says HTTP/1.1 200 OK\nTransfer-Encoding: chunked\n\n1\nc\n",
		"client hears HTTP/1.1 200 OK\nTransfer-Encoding: chunked\n\n1\nc\n",
		"client says 0\nSum: 1\nHost: other.test\n\n",
		"site hears 0\nSum: 1\n\n",
		"site says 0\nSum: 2\n\n",
		"client hears 0\nSum: 2\n\n",
	},
	"Connection cannot strip the framing": {
		"client says PUT http://site.test/ HTTP/1.1\nConnection: Content-Length, Host\nContent-Length: 2\n\nab",
		"site hears PUT / HTTP/1.1\nHost: site.test\nContent-Length: 2\n\nab",
	},
	"100 Continue": {
		"client says PUT http://site.test/ HTTP/1.1\nExpect: 100-continue\nContent-Length: 2\n\n",
		"site hears PUT / HTTP/1.1\nHost: site.test\nContent-Length: 2\nExpect: 100-continue\n\n",
		"site says HTTP/1.1 100 Continue\n\n",
		"client hears HTTP/1.1 100 Continue\n\n",
		"client says ab", "site hears ab",
		"site says HTTP/1.1 204 No Content\n\n",
		"client hears HTTP/1.1 204 No Content\n\n",
	},
	"a body left unread ends the connection": {
		"client says PUT http://site.test/ HTTP/1.1\nExpect: 100-continue\nContent-Length: 2\n\n",
		"site says HTTP/1.1 417 No\nContent-Length: 0\n\n",
		"client hears HTTP/1.1 417 No\nContent-Length: 0\n\n",
		"client ends",
	},
	"upgrade": {
		"client says GET http://site.test/ HTTP/1.1\nConnection: keep-alive, upgrade\nUpgrade: websocket\n\nearly",
		"site hears GET / HTTP/1.1\nHost: site.test\nConnection: Upgrade\nUpgrade: websocket\n\n",
		"site says HTTP/1.1 101 Switching\nConnection: upgrade\nUpgrade: websocket\n\nhello",
		"client hears HTTP/1.1 101 Switching\nConnection: Upgrade\nUpgrade: websocket\n\nhello",
		"site hears early", "client says more", "site hears more",
		"client half-closes", "site ends", "site says bye", "client hears bye",
	},
	"an upgrade nobody asked for": {
		"client says GET http://site.test/ HTTP/1.1\n\n",
		"site says HTTP/1.1 101 Switching\nUpgrade: x\n\n",
		"client hears HTTP/1.1 502 ",
	},
	"half-close": {
		"client says GET http://site.test/ HTTP/1.1\n\n", "client half-closes",
		"site hears GET / HTTP/1.1\nHost: site.test\n\n", "site ends",
		"site says HTTP/1.0 200 OK\n\nab",
		"client hears HTTP/1.1 200 OK\nTransfer-Encoding: chunked\n\n2\nab\n",
		"site half-closes", "client hears 0\n\n", "client ends",
	},
	"a response that breaks off stays broken": {
		"client says GET http://site.test/ HTTP/1.1\n\n",
		"site says HTTP/1.1 200 OK\nTransfer-Encoding: chunked\n\n1\na\n", "site half-closes",
		"client hears HTTP/1.1 200 OK\nTransfer-Encoding: chunked\n\n1\na\n", "client ends",
	},
	"a malformed chunk goes no further": {
		"client says PUT http://site.test/ HTTP/1.1\nTransfer-Encoding: chunked\n\nGET / HTTP/1.1\n\n",
		"site hears PUT / HTTP/1.1\nHost: site.test\nTransfer-Encoding: chunked\n\n", "site ends",
	},
	"HEAD": {
		"client says HEAD http://site.test/ HTTP/1.1\nConnection: close\n\n",
		"site says HTTP/1.1 200 OK\nContent-Length: 5\n\n",
		"client hears HTTP/1.1 200 OK\nConnection: close\nContent-Length: 5\n\n", "client ends",
	},
	"an HTTP/1.0 client gets no chunks": {
		"client says GET http://site.test/ HTTP/1.0\n\n",
		"site says HTTP/1.1 103 Hints\n\nHTTP/1.1 200 OK\nTransfer-Encoding: chunked\n\n1\na\n0\n\n",
		"client hears HTTP/1.1 200 OK\nConnection: close\n\na", "client ends",
	},
}

func TestConversations(t *testing.T) {
	for name, script := range conversations {
		t.Run(name, func(t *testing.T) {
			r := newSiteRig(t)
			peers := map[string]*peer{"client": r.open()}
			for _, step := range script {
				who, step, _ := strings.Cut(step, " ")
				if peers[who] == nil {
					peers[who] = r.accept()
				}
				switch verb, text, _ := strings.Cut(step, " "); verb {
				case "says":
					peers[who].say(text)
				case "hears":
					peers[who].hear(text)
				case "half-closes":
					closeWrite(peers[who].Conn)
				case "ends":
					peers[who].hearEOF()
				default:
					t.Fatalf("unknown step %q", step)
				}
			}
			wantRecorded(r, &r.dials, publicAddr+":80")
			wantRecorded(r, &r.verdicts, Verdict{Host: "site.test", Port: 80, Allowed: true, Rule: "site.test"})
		})
	}
}

func TestEachRequestOnAConnectionIsDecidedAnew(t *testing.T) {
	const requests = 50
	r := newSiteRig(t)
	server := &http.Server{ReadHeaderTimeout: headTimeout, Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_, _ = w.Write(must(io.ReadAll(req.Body)))
	})}
	go func() { _ = server.Serve(r.site) }()
	defer func() { _ = server.Close() }()

	c := r.open()
	c.say(strings.Repeat("POST http://site.test/ HTTP/1.1\nContent-Length: 2\n\nab\n", requests) +
		"GET http://other.test/ HTTP/1.1\nHost: site.test\n\n")
	var want []Verdict
	for range requests {
		if status, body := c.response(); status != http.StatusOK || body != "ab" {
			t.Fatalf("got %d %q", status, body)
		}
		want = append(want, Verdict{Host: "site.test", Port: 80, Allowed: true, Rule: "site.test"})
	}
	if status, _ := c.response(); status != http.StatusForbidden {
		t.Errorf("status %d", status)
	}
	wantRecorded(r, &r.verdicts, append(want, Verdict{Host: "other.test", Port: 80, Reason: ReasonNotListed})...)
}

func TestAmbiguousFramingIsRefused(t *testing.T) {
	for _, fields := range []string{
		"Content-Length: 1\nContent-Length: 2", "Content-Length: -1", "Transfer-Encoding : chunked", "Transfer-Encoding: gzip, chunked",
	} {
		r := newSiteRig(t)
		c := r.open()
		c.say("POST http://site.test/ HTTP/1.1\n" + fields + "\n\n")
		if status, _ := c.response(); status != http.StatusBadRequest {
			t.Errorf("%q: status %d", fields, status)
		}
		wantRecorded(r, &r.dials)
	}
}
