package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestMain(m *testing.M) {
	if os.Getenv("BE_ECHO") != "" {
		main()
		return
	}
	m.Run()
}

func TestSteps(t *testing.T) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "page") }))
	defer site.Close()
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env, cmd.Dir = []string{"BE_ECHO=1"}, t.TempDir()
	cmd.Stdin = strings.NewReader("hello\r\n\nwrite a/b one\nappend a/b two\nget " + site.URL + "\nsleep soon\nfail enough\nwrite a/b late")
	out, _ := cmd.Output()
	for _, want := range []string{
		`{"text":"hello","type":"say"}`, `"200 OK: page"`, `"name":"sleep","ok":false`, `{"ok":false,"text":"enough","type":"done"}`,
	} {
		if !strings.Contains(string(out), want) {
			t.Errorf("no %s in\n%s", want, out)
		}
	}
	if file, _ := os.ReadFile(filepath.Join(cmd.Dir, "a/b")); string(file) != "one\ntwo\n" || cmd.ProcessState.ExitCode() != 1 {
		t.Errorf("wrote %q, and ended with %v", file, cmd.ProcessState)
	}
}
