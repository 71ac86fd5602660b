package panics

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const moduleRoot = "../../.."

// outsideThePlugin are the directories whose goroutines run in the sandbox, in a command of one user, or in a test.
var outsideThePlugin = []string{
	"cmd", "e2e", "examples", "testdata", "container/internal/conformance",
	"internal/cli", "internal/guest", "internal/testrig",
}

func TestEveryGoroutineCatchesPanics(t *testing.T) {
	files, found := token.NewFileSet(), 0
	err := filepath.WalkDir(moduleRoot, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		relative := strings.TrimPrefix(name, moduleRoot+"/")
		if entry.IsDir() && slices.Contains(outsideThePlugin, relative) {
			return fs.SkipDir
		}
		isClient := filepath.Dir(relative) == "plugin" // which runs in the host's process
		if isClient || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return nil
		}
		file, err := parser.ParseFile(files, name, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if !startsGoroutine(node) {
				continue
			}
			if found++; !catches(node) {
				t.Errorf("%s: a panic in this goroutine would end every run: use package panics", files.Position(node.Pos()))
			}
		}
		return nil
	})
	if err != nil || found == 0 {
		t.Fatalf("found %d goroutines: %v", found, err)
	}
}

// startsGoroutine knows the go statement, and the method Go of a WaitGroup or an errgroup.
func startsGoroutine(node ast.Node) bool {
	if call, ok := node.(*ast.CallExpr); ok {
		method, ok := call.Fun.(*ast.SelectorExpr)
		return ok && method.Sel.Name == "Go"
	}
	_, ok := node.(*ast.GoStmt)
	return ok
}

// catches looks for a use of this package, or of a stop.Switch's Guard.
func catches(start ast.Node) bool {
	for node := range ast.Preorder(start) {
		if selector, ok := node.(*ast.SelectorExpr); ok {
			if owner, _ := selector.X.(*ast.Ident); selector.Sel.Name == "Guard" || owner != nil && owner.Name == "panics" {
				return true
			}
		}
	}
	return false
}
