package risky

import (
	"path"
	"strings"
	"testing"
)

func TestReason(t *testing.T) {
	for _, c := range []struct {
		path string
		link bool
		want string
	}{
		{".github/workflows/ci.yml", false, "CI"},
		{".GitHub/Workflow\u017f/ci.yml", false, "CI"},
		{".gitlab-ci.yml", false, "CI"},
		{"docs/.github/workflows/ci.yml", false, ""},
		{".github/CODEOWNERS", false, ""},
		{".github", true, "CI"},
		{".github", false, ""},
		{"web/.vscode/tasks.json", false, "editor"},
		{"web/.vscode", true, "editor"},
		{"web/.cargo", true, "package manager"},
		{"a/b/.ENVRC", false, "shell"},
		{"a/not.envrc", false, ""},
		{".claude/settings.json", false, "hooks"},
		{"adapters/new.yaml", false, "paddock"},
		{"paddock.yaml", false, "settings"},
		{"dotfiles/.config/paddock/settings.yaml", false, "settings"},
		{"adapters", true, "paddock"},
		{"adapters/load.go", false, ""},
		{"src/main.go", true, ""},
	} {
		got := Reason(c.path, func() bool { return c.link })
		if (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestEveryPatternCanMatch(t *testing.T) {
	for _, r := range rules() {
		pattern := path.Join(r.names...)
		if got := Reason(strings.ReplaceAll(pattern, "*", "x"), func() bool { return false }); got != r.reason || got == "" {
			t.Errorf("%s: got %q, want %q", pattern, got, r.reason)
		}
	}
}
