// Package shell_test drives `paddock shell`, piped and at a terminal, and holds `run --dry-run` to a real run.
package shell_test

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/world"
	"github.com/paddock-run/paddock/plugin"
)

const (
	key      = "sk-fake-0123456789abcdef"
	brokered = `  config: {base_url: {}}
  auth:
    modes:
      api_key:
        env: {MODEL_KEY: "{credential.model_provider}", MODEL_URL: "{config.base_url}"}
        broker:
          upstream: https://provider.test
          header: x-api-key
          routes: [{path: /v1/messages, format: anthropic-messages}]`
)

func lastResult(t *testing.T, w *world.World, status event.Status, reason event.Reason) *event.Result {
	t.Helper()
	var info plugin.RunInfo
	if err := json.Unmarshal([]byte(w.Must("show", "--json", "last")), &info); err != nil {
		t.Fatal(err)
	}
	if info.Result == nil || info.Result.Status != status || info.Result.Reason != reason {
		t.Fatalf("want %s %s, got %+v", status, reason, info.Result)
	}
	return info.Result
}

func TestAPipedShellHasTheRunsPerimeter(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "from the site\n") }))
	defer site.Close()
	host := fmt.Sprint("site.test:", site.Listener.Addr().(*net.TCPAddr).Port)
	w.Env["MODEL_KEY"] = key
	adapter := w.Shell(brokered)
	flags := []string{"--allow", host, "--add-host", "site.test:127.0.0.1", "--setup", "echo set up > /tmp/setup", "--env", "NOTE=given"}

	const look = `{ id; pwd; env | sort; cat /tmp/setup; grep -E '^(Cap|NoNewPrivs|Seccomp)' /proc/self/status; cut -d' ' -f5,6 /proc/self/mountinfo | sort; }`
	run := w.Run(append(flags, adapter, look+" > seen; finish ok")...).Want(event.Success, "")
	byRun, err := os.ReadFile(filepath.Join(w.State, "work", run.ID, "tree", "seen"))
	if err != nil {
		t.Fatal(err)
	}
	w.Stdin = look + `
		wget -qO- http://` + host + `/; wget -qO- http://other.test/ 2>/dev/null
		test -t 0 || echo unstored-words >&2; echo edited > note.txt; exit 7`
	out := w.Paddock(append([]string{"shell", adapter}, flags...)...)

	want := brokerToken.ReplaceAllString(string(byRun), "TOKEN") + "from the site\n"
	if got := brokerToken.ReplaceAllString(out.Stdout, "TOKEN"); got != want || out.Code != 7 {
		t.Errorf("exit %d, and stdout:\n%s\nwant 7, and:\n%s\nstderr:\n%s", out.Code, got, want, out.Stderr)
	}
	assert.Contains(t, want, "MODEL_KEY=TOKEN\n", "NOTE=given\n", "set up\n")
	assert.Contains(t, out.Stderr, "unstored-words\n", "refused other.test:80", "--allow other.test\n", "1 file changed")
	assert.Contains(t, w.Must("diff", "last"), "+edited")
	if result := lastResult(t, w, event.Failure, event.ReasonExitCode); *result.ExitCode != 7 {
		t.Errorf("the result has exit code %d", *result.ExitCode)
	}
	assert.Nowhere(t, w.State, "unstored-words")
}

func TestACommandNeedsNoCredentialAndIsNeverIdle(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	noise := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	w.Stdin = string(noise)
	out := w.Paddock("shell", "--idle-timeout", "1ms", w.Shell(brokered), "--", "sh", "-c", "sleep 0.3; cat")
	if out.Code != 0 || out.Stdout != w.Stdin {
		t.Errorf("exit %d, and %d bytes came back for %d\n%s", out.Code, len(out.Stdout), len(noise), out.Stderr)
	}
	assert.Contains(t, out.Stderr, "set MODEL_KEY")
	lastResult(t, w, event.Success, "")
}

func TestWhichShell(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	bash := w.Write(testrig.TempDir(t), "bash", "#!/bin/sh\necho this is bash\n")
	if err := os.Chmod(bash, 0o755); err != nil {
		t.Fatal(err)
	}
	assert.Contains(t, w.Must("shell", w.Shell(""), "--mount", bash+":/usr/local/bin/bash"), "this is bash")

	out := w.Paddock("shell", "echo") // whose image holds one program
	if assert.Contains(t, out.Stderr, "neither bash nor sh"); out.Code != 125 {
		t.Errorf("exit %d", out.Code)
	}
	lastResult(t, w, event.Failure, event.ReasonBinary)
}

func TestAReaderThatIsStuckDoesNotHoldUpTheEnd(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	cmd := w.Command("shell", w.Shell(""), "--grace", "1s", "--", "sh", "-c", "trap '' HUP; echo edited > note.txt; yes")
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		_, err = stdout.Read(make([]byte, 1))
	}
	if err != nil {
		t.Fatal(err)
	}
	_ = cmd.Process.Signal(syscall.SIGTERM)
	_ = cmd.Wait()
	lastResult(t, w, event.Cancelled, event.ReasonCancelled)
	assert.Contains(t, w.Must("diff", "last"), "+edited")
}

// The quotes in what is typed keep its echo from passing for its output.
func TestAtATerminal(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	w.Env["TERM"] = "xterm-test"
	const prompt = "ready> "
	terminal := w.AtTerminal("shell", w.Shell(""), "--env", "PS1="+prompt)
	terminal.Resize(31, 101)
	enter := func(line string) *world.Terminal {
		terminal.Await(prompt).Type(line + "\r")
		return terminal
	}
	awaitSize := func(size string) {
		enter(`until [ "$(stty size)" = "` + size + `" ]; do sleep 0.1; done; echo si''zed`).Await("sized")
	}
	awaitSize("31 101")
	terminal.Resize(40, 120)
	awaitSize("40 120")
	enter("echo $TERM $(tty)").Await("xterm-test /dev/pts/")

	enter(`sh -c "trap 'echo re''sumed' CONT; echo wai''ting; while :; do read line; done"`).Await("waiting").Type("\x1a")
	terminal.Await("Stopped")
	enter("fg").Await("resumed").Type("\x03")
	enter("echo status $?").Await("status 130")

	terminal.Await(prompt).Type("wget -qO- http://other.test/ 2>/dev/null\r")
	terminal.Await("refused other.test:80").Type("echo edited > note.txt; echo unstored-words; exit 3\r")
	out := terminal.Wait()
	if out.Code != 3 || terminal.Modes() != w.FreshModes() {
		t.Errorf("exit %d, want 3 and the terminal as it was:\n%s", out.Code, out.Stdout)
	}
	assert.Contains(t, out.Stdout, "--allow other.test\r\n")
	assert.Contains(t, w.Must("diff", "last"), "+edited")
	assert.Nowhere(t, w.State, "unstored-words")
}

func TestTheTerminalAndTheEditsOutliveABadEnd(t *testing.T) {
	t.Parallel()
	for _, reason := range []event.Reason{event.ReasonCancelled, event.ReasonPluginLost} {
		t.Run(string(reason), func(t *testing.T) {
			t.Parallel()
			w := world.New(t)
			// Only a hang-up ends an interactive shell before its grace is over.
			terminal := w.AtTerminal("shell", w.Shell(""), "--env", "PS1=ready> ", "--grace", "1h")
			terminal.Await("ready> ").Type("echo edited > note.txt\r")
			if terminal.Await("ready> ").Modes() == w.FreshModes() {
				t.Error("the terminal is not raw")
			}
			status, pid, signal := event.Cancelled, terminal.Pid(), syscall.SIGTERM
			if reason == event.ReasonPluginLost {
				status, pid, signal = event.Failure, w.PluginOf(pid), syscall.SIGKILL
			}
			if err := syscall.Kill(pid, signal); err != nil {
				t.Fatal(err)
			}
			if out := terminal.Wait(); out.Code == 0 || terminal.Modes() != w.FreshModes() {
				t.Errorf("exit %d, want a failure and the terminal as it was:\n%s", out.Code, out.Stdout)
			}
			lastResult(t, w, status, reason)
			assert.Contains(t, w.Must("diff", "last"), "+edited")
		})
	}
}
