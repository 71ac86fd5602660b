package engine

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/internal/testrig/caseless"
)

func TestGuardsHoldInAnotherCase(t *testing.T) {
	caseless.Run(t, func(dir string) {
		for _, name := range []string{"/users/me", "/state/runs", "/repo/.git/hooks", "/engine", "/safe"} {
			if err := os.MkdirAll(dir+name, 0o755); err != nil {
				t.Fatal(err)
			}
		}
		for source, want := range map[string]string{
			"/USERS": "your home", "/Users/Me": "your home", "/State": "paddock's state", "/STATE/runs": "paddock's state",
			"/Engine": "socket", "/REPO": "repository's .git", "/repo/.GIT/hooks": "repository's .git", "/SAFE": "",
		} {
			p := &plan{mounts: []container.Mount{{Source: dir + source}}}
			p.Caller.Home, p.Caller.Engine.Host, p.source.Repo = dir+"/users/me", "unix://"+dir+"/engine/absent.sock", dir+"/repo"
			if err := p.checkExposure(dir + "/state"); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("mounting %s: %v, want %q", source, err, want)
			}
		}

		if err := errors.Join(os.WriteFile(dir+"/safe/key", nil, 0o600), os.Symlink("../safe/key", dir+"/repo/link"), os.WriteFile(dir+"/repo/file", nil, 0o600)); err != nil {
			t.Fatal(err)
		}
		if _, _, err := locate(dir+"/REPO/link", []string{dir + "/repo"}); !errors.Is(err, errUntrustedLink) {
			t.Errorf("a repository's link, in another case: %v", err)
		}
		root, name, err := locate(dir+"/REPO/.git/../file", []string{"", dir + "/repo"})
		if err != nil || root.Name() != dir+"/REPO" || name != "file" {
			t.Fatalf("a repository's file, in another case: %q, %v", name, err)
		}
		root.Close()
	})
}

func TestNoMountLiesInDotGitInAnyCase(t *testing.T) {
	if err := new(plan).checkTarget("/workspace/.GIT/hooks"); err == nil {
		t.Error("its mount point would be made in the user's .git")
	}
}
