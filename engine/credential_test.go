package engine

import (
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/mcpgate"
)

func TestAnEscapedPasswordInAURLIsASecret(t *testing.T) {
	const short, long, proxy, tool = "pg://me:p%40ss@db.test", "pg://me:long$pass%2fword@db.test/a@b", "me:proxy%20pass@proxy.test", "pg://me:tool%2fpass@db.test"
	r := &run{plan: &plan{}}
	r.Env = map[string]string{"A": short, "B": long}
	r.noteSecrets()
	r.noteProxyPasswords(proxy)
	for _, secret := range mcpgate.Secrets(request.MCPServer{Args: []string{tool}}) {
		r.hide(secret)
	}
	for _, shown := range []string{r.describeEnv([]string{"A=" + short})[0], r.secrets.Text(long), r.secrets.Text(proxy), r.secrets.Text(tool)} {
		if !strings.Contains(shown, "me:[redacted]@") {
			t.Errorf("shown as %s", shown)
		}
	}
}
