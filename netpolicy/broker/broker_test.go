package broker

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/paddock-run/paddock/engine/event"
)

func TestOnlyWhatIsNamedGoesOn(t *testing.T) {
	r := newRig(t, Caps{}, says(reply100))
	got := r.send("POST /models/m-1.5:run?key=mine&alt=sse&alt=json", withToken+"X-Version: 2\r\nX-Api-Key: mine\r\nX-Route-To: elsewhere\r\nx-own-id: 7\r\nX-Owner: me\r\nX-Version-Of: me\r\nAccept-Encoding: gzip\r\n", "{}")
	expect(t, "body", got.body, reply100)
	request := r.received[0]
	expect(t, "target", request.Host+request.RequestURI, "model.test/base/models/m-1.5:run?alt=sse")
	request.Header.Del("User-Agent")
	expect(t, "header", fmt.Sprint(request.Header),
		"map[Accept-Encoding:[identity] Authorization:[Bearer "+key+"] Content-Length:[2] Content-Type:[application/json] X-Own-Id:[7] X-Version:[2]]")
	expect(t, "verdict", r.lastVerdict(), event.Egress{Host: "model.test", Port: 80, Allowed: true, Rule: Rule})
}

func TestRefusals(t *testing.T) {
	r := newRig(t, Caps{}, says(reply100))
	refused := func(line, headers, reason string) {
		t.Helper()
		if got := r.send(line, headers, ""); got.status < 400 || r.lastVerdict().Reason != reason || r.calls() > 0 {
			t.Fatalf("%s with %q: %+v, %+v", line, headers, got, r.lastVerdict())
		}
	}
	for _, headers := range []string{"", "Authorization: Bearer other\r\n", "Authorization: " + token + "\r\n", withToken + withToken} {
		refused("POST /chat", headers, ReasonToken)
	}
	for _, line := range []string{
		"GET /chat", "POST /files", "POST /chat/", "POST //chat", "POST /x/../chat", "POST /%63hat", "POST http://model.test/chat",
		"POST /models/../x:run", "POST /models/a%2Fb:run", "POST /models/:run", "POST /models/a:b:run", "OPTIONS *", "CONNECT model.test:80",
	} {
		refused(line, withToken, ReasonRoute)
	}
	refused("POST /chat", withToken+"Upgrade: websocket\r\n", ReasonRoute)
	refused("POST /chat", withToken+fmt.Sprintf("Content-Length: %d\r\n", maxRequestBytes+1), ReasonBody)
}

func TestRepliesDoNotShowTheKey(t *testing.T) {
	for _, status := range []int{200, 401, 307} {
		r := newRig(t, Caps{}, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Seen", key)
			w.Header().Set("Location", "/base/moved")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, "you sent "+key)
		})
		got := r.send("POST /chat", withToken, "{}")
		if strings.Contains(fmt.Sprint(got), key) || got.header.Get("Location") != "" || r.calls() != 1 {
			t.Errorf("%d: %+v after %d calls", status, got, r.calls())
		}
		if status == 307 {
			expect(t, "a redirect", fmt.Sprint(got.status, r.lastVerdict().Reason), "502"+ReasonRedirect)
		} else if got.status != status || !strings.HasPrefix(got.body, "you sent ") {
			t.Errorf("%d: %+v", status, got)
		}
	}
}

func TestAReplyIsStreamedAndReadToItsEndAfterAHangUp(t *testing.T) {
	const first = "data: {}\n\n"
	gone := make(chan struct{})
	r := newRig(t, Caps{}, func(w http.ResponseWriter, request *http.Request) {
		_, _ = io.WriteString(w, first)
		w.(http.Flusher).Flush()
		select {
		case <-gone:
			_, _ = io.WriteString(w, strings.Repeat(first, 100_000)+"data: "+reply100+"\n\n")
		case <-request.Context().Done():
		}
	})
	reply, conn := r.open("POST /chat", withToken, "{}") //nolint:bodyclose // conn is closed
	if _, err := io.ReadFull(reply.Body, make([]byte, len(first))); err != nil {
		t.Fatal(err)
	}
	_ = conn.Close()
	close(gone)
	r.Close(time.Minute)
	expect(t, "tokens", Tokens(r.meter.Usage()), 100)
}

func TestACallCutByTheEndReportsWhatWasSeen(t *testing.T) {
	r := newRig(t, Caps{}, func(w http.ResponseWriter, request *http.Request) {
		_, _ = io.WriteString(w, "data: "+reply100+"\n\n")
		w.(http.Flusher).Flush()
		<-request.Context().Done()
	})
	reply, _ := r.open("POST /chat", withToken, "{}") //nolint:bodyclose // closed with the test
	_, _ = io.ReadFull(reply.Body, make([]byte, len(reply100)+8))
	r.Close(0)
	expect(t, "tokens", Tokens(r.meter.Usage()), 100)
	expect(t, "warned", r.warned("may be incomplete"), true)
}

func TestAnUpstreamsCertificateIsChecked(t *testing.T) {
	server := httptest.NewUnstartedServer(says(reply100))
	server.EnableHTTP2, server.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	for status, certs := range map[int][]byte{200: ca, 502: nil} {
		r := newRig(t, Caps{}, nil, func(c *Config) {
			c.Upstream, c.Dial, c.CACerts = &url.URL{Scheme: "https", Host: "example.com"}, dialOnly(server), certs
		})
		expect(t, "status", r.chat(), status)
		expect(t, "unreachable", r.lastVerdict().Reason == ReasonUnreachable, certs == nil)
		r.Close(0)
	}
}

func TestForcedFields(t *testing.T) {
	forcing := &UsageRules{Force: map[string]bool{"background": false}, ForceWhenStreaming: map[string]bool{"options.usage": true}}
	const refused = ""
	for body, want := range map[string]string{
		`{"a": "<é>", "stream": false}`:                    `{"a":"<é>","stream":false}`,
		`{"Background":true}`:                              `{"background":false}`,
		`{"b\u0061ckground":true}`:                         `{"background":false}`,
		`{"stream":1,"options":null}`:                      `{"stream":1,"options":{"usage":true}}`,
		`{"stream":true}`:                                  `{"stream":true,"options":{"usage":true}}`,
		`{"stream":true,"options":{"usage":false,"b":[]}}`: `{"stream":true,"options":{"usage":true,"b":[]}}`,
		`{"stream":false,"STREAM":true}`:                   refused,
		`{"stream":true,"options":{"usage":1,"usage":0}}`:  refused,
		`{}{"background":true}`:                            refused,
		`[]`:                                               refused,
		`{"a":1`:                                           refused,
	} {
		c := &call{Route: Route{Usage: forcing}, body: []byte(body)}
		if err := c.prepareBody(); err != nil {
			c.body = nil
		}
		expect(t, body, string(c.body), want)
	}
}
