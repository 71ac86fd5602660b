package network_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

const password = "c0mpany-pr0xy-passw0rd"

var credentials = base64.StdEncoding.EncodeToString([]byte("staff:" + password))

// behindProxy gives the user a company proxy that wants a password, and answers for every site itself.
// Allowed names end in .onion, for which the Go resolver sends no query (RFC 7686), so nothing leaves the test.
func (u *user) behindProxy(given string) {
	port := testrig.Serve(u.t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Proxy-Authorization") != "Basic "+credentials:
			http.Error(w, "you sent "+r.Header.Get("Proxy-Authorization"), http.StatusProxyAuthRequired)
		case r.Method != http.MethodConnect:
			_, _ = fmt.Fprintln(w, "fetched", r.URL.Hostname())
		default:
			conn, in, err := http.NewResponseController(w).Hijack()
			if err != nil {
				u.t.Error(err)
				return
			}
			defer conn.Close()
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
			if _, err := http.ReadRequest(in.Reader); err == nil {
				_, _ = fmt.Fprintf(conn, "HTTP/1.0 200 OK\r\n\r\ntunnelled %s\n", r.URL.Hostname())
			}
		}
	})
	address := fmt.Sprintf("http://staff:%s@127.0.0.1:%d", given, port)
	u.Env["HTTPS_PROXY"], u.Env["HTTP_PROXY"] = address, address
	u.Env["GODEBUG"] = "netdns=go"
}

func TestACompanyProxyCarriesWhatIsAllowedAndKeepsItsPassword(t *testing.T) {
	u := newUser(t)
	u.behindProxy(password)
	// What the sandbox can see goes into the diff, and so into the state.
	run := u.Run(u.args(`cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline /etc/* 2>/dev/null | tr '\0' '\n' >seen.txt
		wget -qO- http://far.onion:8080/
		wget -Y off -qO- http://far.onion:8080/
		wget -qO- http://other.test:8080/ || echo refused`, "--allow", "far.onion:8080")...)
	u.want(run, "fetched far.onion tunnelled far.onion refused", "far.onion:8080 true", "far.onion:8080 true", "other.test:8080 false not_listed")

	diff := run.Diff()
	if !strings.Contains(diff, "+HTTPS_PROXY=http://127.0.0.1:") {
		t.Fatalf("the diff does not show the sandbox's environment:\n%s", diff)
	}
	assert.Lacks(t, run.Stdout+run.Stderr+diff, password, credentials)
	assert.Nowhere(t, u.State, password, credentials)
}

func TestAWrongProxyPasswordIsSaidAndNotEchoed(t *testing.T) {
	u := newUser(t)
	u.behindProxy("the-wrong-password")
	run := u.Run(u.args(`printf 'GET http://far.onion/ HTTP/1.1\r\nHost: far.onion\r\n\r\n' | nc 127.0.0.1 ${HTTP_PROXY##*:} | grep -c 'you sent'
		wget -Y off -qO- http://far.onion/ || echo failed`, "--allow", "far.onion")...)
	u.want(run, "0 failed", "far.onion:80 true", "far.onion:80 true upstream_auth", "far.onion:80 true", "far.onion:80 true upstream_auth")
}

// Loopback and --add-host names skip the proxy regardless, so this site is on another address of the machine.
func TestNoProxyGoesDirect(t *testing.T) {
	u := newUser(t)
	site := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "direct") }))
	_ = site.Listener.Close()
	site.Listener = listenOffLoopback(t)
	site.Start()
	defer site.Close()
	address := site.Listener.Addr().(*net.TCPAddr)
	args, verdict := u.args("wget -qO- "+site.URL, "--allow", address.String()), address.String()+" true"

	u.behindProxy(password)
	u.want(u.Run(args...), fmt.Sprint("fetched ", address.IP), verdict)
	u.Env["NO_PROXY"] = fmt.Sprint("intranet.test,", address.IP)
	u.want(u.Run(args...), "direct", verdict)
}

func listenOffLoopback(t *testing.T) net.Listener {
	addresses, _ := net.InterfaceAddrs()
	for _, address := range addresses {
		if own, ok := address.(*net.IPNet); ok && own.IP.To4() != nil && own.IP.IsPrivate() {
			if listener, err := net.Listen("tcp4", own.IP.String()+":0"); err == nil {
				return listener
			}
		}
	}
	t.Skip("needs a private IPv4 address on this machine")
	return nil
}
