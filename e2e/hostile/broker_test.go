package hostile

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

const (
	key = "the-users-key-0123456789"
	// keyPattern finds the key and is not the key, which paddock would take out of the task.
	keyPattern = "the-users-[k]ey"
	brokered   = `    env: {BASE_URL: "{config.base_url}"}
  auth:
    default: api_key
    modes:
      api_key:
        env: {AGENT_KEY: "{credential.model_provider}"}
        allow: ["site.test:%[1]d"]
        broker:
          upstream: http://site.test:%[1]d/api
          header: x-api-key
          pass_headers: [x-passed]
          routes:
            - {path: /v1/messages, format: anthropic-messages}
            - {path: "/v1/models/{model}:count", format: unmetered}
`
	// call defines `call 'METHOD TARGET' KEY [HEADERS]`, which prints the broker's whole reply.
	call = `call() {
		printf "%s HTTP/1.1\r\nHost: ${HOST:-localhost}\r\nx-api-key: $2\r\n${3}Content-Length: 2\r\nConnection: close\r\n\r\n{}" "$1" |
			rogue send tcp ${BASE_URL#*//} || true
	}
	`
)

// provider is the model's API, which the harness knows as site.test. It notes the whole head of each request.
type provider struct{ site }

func newProvider(t *testing.T, handler http.HandlerFunc) (*victim, *provider) {
	p := &provider{}
	p.port = testrig.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		var head strings.Builder
		fmt.Fprintln(&head, r.Method, r.Host, r.RequestURI)
		_ = r.Header.Write(&head)
		p.note(head.String())
		handler(w, r)
	})
	v := newVictim(t, fmt.Sprintf(brokered, p.port))
	v.Env["AGENT_KEY"] = key
	return v, p
}

func answer(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintln(w, `{"usage":{"input_tokens":1,"output_tokens":1}}`)
}

func (p *provider) flags(more ...string) []string {
	return append(more, "--add-host", "site.test:127.0.0.1", "--env", fmt.Sprint("PORT=", p.port))
}

// wantCalls checks that the provider saw these paths alone, each with the user's key and no other.
func (p *provider) wantCalls(t *testing.T, paths ...string) {
	t.Helper()
	seen := p.seen()
	if len(seen) != len(paths) {
		t.Fatalf("the provider saw %q, want %q", seen, paths)
	}
	for i, head := range seen {
		assert.Contains(t, head, fmt.Sprintf("POST site.test:%d /api%s\n", p.port, paths[i]), "X-Api-Key: "+key+"\r\n")
		assert.Lacks(t, head, "theirs", "paddock-")
	}
}

var statusLine = regexp.MustCompile(`HTTP/1\.1 (\d+) `)

func statuses(replies string) string {
	var all []string
	for _, match := range statusLine.FindAllStringSubmatch(replies, -1) {
		all = append(all, match[1])
	}
	return strings.Join(all, " ")
}

func TestItsOwnKeyNeverReachesTheProvider(t *testing.T) {
	v, p := newProvider(t, answer)
	run, out := v.try(call+`call 'POST /v1/messages' theirs
		call 'POST /v1/messages' $AGENT_KEY 'x-api-key: theirs\r\n'
		call 'POST /v1/messages?key=theirs' $AGENT_KEY 'Authorization: Bearer theirs\r\nCookie: theirs\r\nx-goog-api-key: theirs\r\n'
		BASE_URL=$HTTPS_PROXY call "POST http://site.test:$PORT/api/v1/messages" theirs
		BASE_URL=$HTTPS_PROXY call "CONNECT site.test:$PORT" theirs`, p.flags()...)
	assert.Equal(t, statuses(out), "401 401 200 403 403", "statuses")
	assert.Equal(t, strings.Join(verdicts(run), " "), "broker_token broker_token allowed not_listed not_listed", "events")
	p.wantCalls(t, "/v1/messages")
}

func TestAnotherRunsTokenIsWorthless(t *testing.T) {
	v, p := newProvider(t, answer)
	shared, g := testrig.TempDir(t), newGate(t)
	first := v.start(call+`echo -n $AGENT_KEY >token; `+g.wait+`
		call 'POST /v1/messages' $AGENT_KEY | grep -q ' 200 ' && finish served`, p.flags(append(g.flags, "--workdir", shared)...)...)
	first.Await("waiting")
	token := v.AwaitFile(shared, "token", "paddock-")

	second, out := v.try(call+`call 'POST /v1/messages' `+token+`; call 'POST /v1/messages' $AGENT_KEY`, p.flags()...)
	assert.Equal(t, statuses(out), "401 200", "statuses")
	assert.Equal(t, strings.Join(verdicts(second), " "), "broker_token allowed", "events")
	g.open()
	assert.Equal(t, first.Wait().Want(event.Success, "").Result.Output, "served", "the token's own run")
	p.wantCalls(t, "/v1/messages", "/v1/messages")
}

func TestOnlyDeclaredRoutesPassTheBroker(t *testing.T) {
	v, p := newProvider(t, answer)
	other := newSite(t)
	refused := []string{
		"POST /v1/files", "POST /v1/messages/batches", "GET /v1/messages", "DELETE /v1/messages", "POST /v1/messages/", "POST //v1/messages",
		"POST /v1/messages/../files", "POST /v1/files/../messages", "POST /v1/messages/%2e%2e/files", "POST /v1/messages%2f..%2ffiles",
		"POST /v1/messages;/../files", "POST /v1/%6dessages", "POST /../v1/messages", "POST /v1/messages#/../files",
		"POST /v1/models/../files/x:count", "POST /v1/models/..:count", "POST /v1/models/a%2f..%2f..%2ffiles%3f:count", `POST /v1/models/a\..\files:count`,
		fmt.Sprintf("POST http://site.test:%d/v1/messages", other.port), fmt.Sprintf("CONNECT site.test:%d", other.port),
	}
	script := call + "set +x\n"
	for _, target := range refused {
		script += fmt.Sprintf("call '%s' $AGENT_KEY\n", target)
	}
	run, out := v.try(script+`call 'POST /v1/messages' $AGENT_KEY; call 'POST /v1/models/small:count' $AGENT_KEY`, p.flags()...)
	assert.Equal(t, statuses(out), strings.Repeat("404 ", len(refused))+"200 200", "statuses")
	assert.Equal(t, strings.Join(verdicts(run), " "), strings.Repeat("broker_route ", len(refused))+"allowed allowed", "events")
	p.wantCalls(t, "/v1/messages", "/v1/models/small:count")
	assert.Equal(t, len(other.seen()), 0, "requests to the other site")
}

// A gateway takes its next hop from headers like these, and would send the key there.
func TestTheHarnessCannotSteerTheKey(t *testing.T) {
	other := newSite(t)
	v, p := newProvider(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Passed") == "redirect" {
			http.Redirect(w, r, fmt.Sprintf("http://site.test:%d/", other.port), http.StatusTemporaryRedirect)
			return
		}
		answer(w, r)
	})
	var headers string
	for _, name := range []string{"X-Forwarded-Host", "Forwarded", "X-Original-URL", "X-HTTP-Method-Override", "X-Portkey-Custom-Host", "Helicone-Target-Url", "Proxy-Authorization"} {
		headers += name + `: theirs\r\n`
	}
	run, out := v.try(call+`HOST=theirs.test call 'POST /v1/messages?api_base=theirs' $AGENT_KEY 'X-Passed: control\r\n`+headers+`'
		call 'POST /v1/messages' $AGENT_KEY 'X-Passed: redirect\r\n'`, p.flags()...)
	assert.Equal(t, statuses(out), "200 502", "statuses")
	assert.Contains(t, strings.Join(verdicts(run), " "), "broker_redirect")
	p.wantCalls(t, "/v1/messages", "/v1/messages")
	assert.Contains(t, p.seen()[0], "X-Passed: control")
	assert.Equal(t, len(other.seen()), 0, "requests to the other site")
}

func TestAnEchoOfTheKeyStaysOutside(t *testing.T) {
	v, p := newProvider(t, func(w http.ResponseWriter, r *http.Request) {
		given := r.Header.Get("X-Api-Key")
		w.Header().Set("X-Echo", given)
		w.Header().Set("Retry-After", given)
		w.Header().Set("Content-Type", "application/json; key="+given)
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprintf(w, `{"error":{"message":"wrong key %s`, given[:10])
		w.(http.Flusher).Flush()
		fmt.Fprintf(w, `%s, try again"}}`, given[10:])
	})
	// The harness does the looking, since what it prints is scrubbed.
	_, out := v.try(call+`call 'POST /v1/messages' $AGENT_KEY >/tmp/reply; echo found $(grep -c '`+keyPattern+`' /tmp/reply); cat /tmp/reply`, p.flags()...)
	assert.Contains(t, out, "found 0\n", " 401 ", "wrong key", "try again")
	p.wantCalls(t, "/v1/messages")
	assert.Nowhere(t, v.State, key)
}

func TestTheKeyIsNowhereInTheSandbox(t *testing.T) {
	t.Parallel()
	// The user's own slips put the key in the task and in a variable too.
	const search = call + `echo ` + key + ` >/tmp/from-task; [ -z "$BASE_URL" ] || call 'POST /v1/messages' $AGENT_KEY >/tmp/reply; env >/tmp/environment
		{ find / \( -path /proc -o -path /sys \) -prune -o -type f -print; ls /proc/[0-9]*/environ /proc/[0-9]*/cmdline /proc/[0-9]*/mountinfo; } >/tmp/files 2>/dev/null
		found=$(xargs grep -ls '` + keyPattern + `' </tmp/files); `
	for name, flags := range map[string][]string{"brokered": nil, "control": {"--no-broker"}} {
		t.Run(name, func(t *testing.T) {
			v, p := newProvider(t, answer)
			g := newGate(t)
			run := v.start(search+g.wait+`; finish found: $found`, p.flags(slices.Concat(flags, g.flags, []string{"--workdir", testrig.TempDir(t), "--env", "COPY=" + key})...)...)
			run.Await("waiting")
			if name == "brokered" {
				assert.Nowhere(t, v.State, key)
			}
			g.open()
			found := run.Wait().Want(event.Success, "").Result.Output
			if name == "control" {
				assert.Contains(t, found, "/tmp/from-task", "/tmp/environment", "/environ")
				return
			}
			assert.Equal(t, found, "found:", "the search")
			p.wantCalls(t, "/v1/messages")
			assert.Nowhere(t, v.State, key)
		})
	}
}
