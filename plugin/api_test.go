package plugin

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/internal/testrig/assert"
)

// libraries maps the directory of each importable package, the test suites aside, to its doc comment.
func libraries(t *testing.T) map[string]string {
	comments := map[string]string{}
	assert.NoError(t, filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == ".." {
			return err
		}
		name := entry.Name()
		if entry.IsDir() && (name == "internal" || name == "e2e" || name == "testdata" || name[0] == '.') {
			return fs.SkipDir
		}
		if !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.PackageClauseOnly|parser.ParseComments)
		if err == nil && file.Name.Name != "main" {
			comments[strings.TrimPrefix(filepath.Dir(path), "../")] += file.Doc.Text()
		}
		return err
	}))
	return comments
}

func TestEveryPackageIsInTheAPIOrDeprecated(t *testing.T) {
	comments := libraries(t)
	api := map[string]bool{"plugin": true}
	for _, link := range regexp.MustCompile(`\[github\.com/paddock-run/paddock/([a-z/]+)\]`).FindAllStringSubmatch(comments["plugin"], -1) {
		api[link[1]] = true
	}
	for dir := range api {
		if _, found := comments[dir]; !found {
			t.Errorf("%s is in the API, but there is no such package", dir)
		}
	}
	for dir, comment := range comments {
		switch deprecated := strings.Contains(comment, "\n\nDeprecated: "); {
		case deprecated && api[dir]:
			t.Errorf("%s is in the API, and is deprecated", dir)
		case !deprecated && !api[dir]:
			t.Errorf("%s is neither deprecated nor named in package plugin's comment: move a new package under internal/", dir)
		}
	}
}
