package hostile

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	// The page gives a package, as `./dir`, and then its tests on the same line.
	citation    = regexp.MustCompile("`(\\./[a-z0-9/-]+)`|\\b((?:Test|Fuzz)[A-Z]\\w*)")
	declaration = regexp.MustCompile(`(?m)^func ((?:Test|Fuzz)\w+)\(`)
)

func testsIn(t *testing.T, pkg string) map[string]bool {
	t.Helper()
	files, err := filepath.Glob(filepath.Join("../..", pkg, "*_test.go"))
	check(t, err)
	names := map[string]bool{}
	for _, file := range files {
		source, err := os.ReadFile(file)
		check(t, err)
		for _, match := range declaration.FindAllSubmatch(source, -1) {
			names[string(match[1])] = true
		}
	}
	return names
}

func TestThePageNamesRealTests(t *testing.T) {
	if os.Getenv("PADDOCK_TEST_RUNTIME") != "" {
		t.Skip("reads the checkout, which an engine's user may not: run it with go test")
	}
	page, err := os.ReadFile("../../docs/security.md")
	check(t, err)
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
