package plan

import (
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/request"
)

func TestASocksProxyIsAWarningAndItsPasswordASecret(t *testing.T) {
	const password = "a-long-proxy-password"
	p := newDraft(request.Request{})
	p.req.Caller.Proxy = &request.Proxy{HTTPS: " socks5://me:" + password + "@proxy.test:1080\r"}
	if err := p.planPolicy(nil); err != nil {
		t.Fatal(err)
	}
	if len(p.Warnings) != 1 || !strings.Contains(p.Warnings[0], "HTTPS_PROXY") {
		t.Errorf("warnings: %q", p.Warnings)
	}
	if p.secrets.Text(password) == password {
		t.Error("the password would not be scrubbed")
	}
}
