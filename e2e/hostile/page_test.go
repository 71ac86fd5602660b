package hostile

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

var (
	// The page gives a package, as `./dir`, and then its tests on the same line.
	citation    = regexp.MustCompile("`(\\./[a-z0-9/-]+)`|\\b((?:Test|Fuzz)[A-Z]\\w*)")
	declaration = regexp.MustCompile(`(?m)^func ((?:Test|Fuzz)\w+)\(`)
)

func testsIn(t *testing.T, pkg string) map[string]bool {
	t.Helper()
	files, err := filepath.Glob(filepath.Join("../..", pkg, "*_test.go"))
	assert.NoError(t, err)
	names := map[string]bool{}
	for _, file := range files {
		source, err := os.ReadFile(file)
		assert.NoError(t, err)
		for _, match := range declaration.FindAllSubmatch(source, -1) {
			names[string(match[1])] = true
		}
	}
	return names
}

func TestThePageNamesRealTests(t *testing.T) {
	page, err := os.ReadFile("../../docs/security.md")
	if err != nil && os.Getenv("PADDOCK_TEST_RUNTIME") != "" && testrig.Engine(t).Rootless {
		t.Skip("a rootless engine's user runs tests outside the checkout")
	}
	assert.NoError(t, err)
	if !citation.Match(page) {
		t.Fatal("docs/security.md names no test")
	}
	for line := range strings.Lines(string(page)) {
		var pkg string
		for _, match := range citation.FindAllStringSubmatch(line, -1) {
			if match[1] != "" {
				pkg = match[1]
			} else if !testsIn(t, pkg)[match[2]] {
				t.Errorf("docs/security.md names %s, which is not in %q", match[2], pkg)
			}
		}
	}
}
