package mcpgate

import (
	"slices"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/request"
)

func TestCheck(t *testing.T) {
	good := request.MCPServer{Command: "x", Dir: "/"}
	for _, c := range []struct {
		name        string
		server      request.MCPServer
		grant, want string
	}{
		{"my-tools_2", good, "my-tools_2___a__b", ""},
		{"a__b", good, "", "cannot go in"},
		{"a_", good, "", "cannot go in"},
		{"", good, "", "cannot go in"},
		{"a", good, "b__tool", "not one tool"},
		{"a", good, "a__*", "no wildcard"},
		{"a", request.MCPServer{}, "", "a command or a url"},
		{"a", request.MCPServer{Command: "x"}, "", "absolute"},
		{"a", request.MCPServer{URL: "ftp://x"}, "", "not http"},
		{"a", request.MCPServer{URL: "http://x", Args: []string{"y"}}, "", "do nothing"},
		{"a", request.MCPServer{URL: "http://x", Headers: map[string]string{"A": "b\r\nC: d"}}, "", "line break"},
	} {
		err := Check(map[string]request.MCPServer{c.name: c.server}, strings.Fields(c.grant))
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestSecrets(t *testing.T) {
	got := Secrets(request.MCPServer{
		Env: map[string]string{
			"GITHUB_PAT": "a", "DATABASE_URL": "postgres://u:b@db/x", "KEY_FILE": "/key", "GIT_AUTHOR_NAME": "Ann", "HOME": "/home/ann",
			"MYSQL_PWD": "h", "PWD": "/home/ann", "REMOTE": "https://i123456789abcdefghijklmnop@git.example", "DB": "postgres://ann@db/x",
		},
		Headers: map[string]string{"Authorization": "Bearer c", "X-Toolsets": "issues"},
		Args:    []string{"--api-key", "d", "plain", "--token=e", "plain", "--header", "X-Api-Key: f", "--port", "80"},
		URL:     "https://tools.example/s/0123456789abcdefghijklmnop/mcp?api_key=g&team=blue",
	})
	slices.Sort(got)
	if want := []string{"0123456789abcdefghijklmnop", "Bearer c", "a", "b", "c", "d", "e", "f", "g", "h", "i123456789abcdefghijklmnop"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
