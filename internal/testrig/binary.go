package testrig

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

// Binary returns the path of the program whose source is the directory called
// name under cmd, internal/testrig/cmd or examples. All of them share one
// directory, and paddock always has paddock-init and paddock-echo beside it.
//
// They come from PADDOCK_TEST_BIN. Without it, each is built once per process.
func Binary(t testing.TB, name string) string {
	t.Helper()
	if dir := os.Getenv("PADDOCK_TEST_BIN"); dir != "" {
		path := filepath.Join(dir, name)
		if _, err := os.Stat(path); err != nil {
			compilerOutput, _ := os.ReadFile(path + ".error")
			t.Fatalf("%s was not built: %v\n%s", name, err, compilerOutput)
		}
		return path
	}
	if name == "paddock" {
		Binary(t, "paddock-init")
		Binary(t, "paddock-echo")
	}
	once, _ := builds.LoadOrStore(name, sync.OnceValues(func() (string, error) { return build(name) }))
	path, err := once.(func() (string, error))()
	if err != nil {
		t.Fatalf("building %s: %v", name, err)
	}
	return path
}

var builds sync.Map

// Both are read before any test can change the directory or the environment.
var (
	startDir, _     = os.Getwd()
	startEnv        = os.Environ()
	userCacheDir, _ = os.UserCacheDir()
)

// build keeps programs in the user's cache, because no hook could remove a
// temporary directory after the last test, and go build then skips the link.
func build(name string) (string, error) {
	goMod, err := goCommand("env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("finding the module: %w", err)
	}
	root := filepath.Dir(strings.TrimSpace(string(goMod)))
	source, err := findSource(root, name)
	if err != nil {
		return "", err
	}
	if userCacheDir == "" {
		return "", fmt.Errorf("nowhere to keep %s: set HOME or XDG_CACHE_HOME", name)
	}
	checkout := sha256.Sum256([]byte(root))
	dir := filepath.Join(userCacheDir, "paddock-test", fmt.Sprintf("%x", checkout[:6]))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	path := filepath.Join(dir, name)
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	if out, err := goCommand("build", "-buildvcs=false", "-o", path, source).CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, out)
	}
	return path, nil
}

func findSource(root, name string) (string, error) {
	parents := []string{"cmd", "internal/testrig/cmd", "examples"}
	for _, parent := range parents {
		dir := filepath.Join(root, parent, name)
		if _, err := os.Stat(dir); err == nil {
			return dir, nil
		}
	}
	return "", fmt.Errorf("no such directory under %s", strings.Join(parents, ", "))
}

func goCommand(args ...string) *exec.Cmd {
	cmd := exec.Command("go", args...)
	cmd.Dir = startDir
	cmd.Env = append([]string{}, startEnv...)
	cmd.Env = append(cmd.Env, "CGO_ENABLED=0")
	return cmd
}
