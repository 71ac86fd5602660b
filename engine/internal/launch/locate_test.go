package launch

import (
	"errors"
	"os"
	"testing"

	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/caseless"
)

func TestARepositorysLinkIsNotFollowedInAnotherCase(t *testing.T) {
	caseless.Run(t, func(dir string) {
		assert.NoError(t, os.MkdirAll(dir+"/repo/.git", 0o755), os.WriteFile(dir+"/key", nil, 0o600), os.Symlink("../key", dir+"/repo/link"), os.WriteFile(dir+"/repo/file", nil, 0o600))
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
