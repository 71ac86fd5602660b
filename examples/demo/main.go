// Command demo shows a sandbox at work, with no key, registry or network. It
// makes a repository and a local site, and runs the paddock that is beside it.
package main

import (
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

func main() {
	if err := demo(); err != nil {
		log.Fatal(err)
	}
}

func demo() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "paddock-demo")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	repo := filepath.Join(dir, "repo")
	if err := makeRepo(repo); err != nil {
		return err
	}

	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintln(w, "Welcome to", r.Host)
	}))
	defer site.Close()
	port := site.Listener.Addr().(*net.TCPAddr).Port
	task := fmt.Sprintf("append README.md Edited inside the sandbox.\nget http://docs.test:%d/\nget http://tracker.test:%[1]d/\nDone.", port)

	// Both names lead to the site. Only one is allowed.
	for _, args := range [][]string{
		{"run", "--allow", fmt.Sprint("docs.test:", port), "--add-host", "docs.test:127.0.0.1", "--add-host", "tracker.test:127.0.0.1", "echo"},
		{"diff", "last"},
	} {
		fmt.Printf("\n$ paddock %s\n", strings.Join(args, " "))
		cmd := exec.Command(filepath.Join(filepath.Dir(self), "paddock"), args...)
		cmd.Dir, cmd.Env = repo, append(os.Environ(), "PADDOCK_HOME="+filepath.Join(dir, "state"))
		cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(task), os.Stdout, os.Stderr
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("paddock %s: %w", args[0], err)
		}
	}
	return nil
}

func makeRepo(dir string) error {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "README.md"), []byte("# Demo\n"), 0o644); err != nil {
		return err
	}
	for _, args := range [][]string{
		{"init", "--quiet"},
		{"add", "README.md"},
		{"-c", "user.name=paddock", "-c", "user.email=demo@paddock.invalid", "commit", "--quiet", "--message", "Start"},
	} {
		cmd := exec.Command("git", args...)
		cmd.Dir, cmd.Env = dir, []string{"GIT_CONFIG_NOSYSTEM=1"}
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("git %s: %w: %s", args[0], err, output)
		}
	}
	return nil
}
