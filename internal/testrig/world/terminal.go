package world

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/creack/pty"
)

// Terminal is a paddock command with a terminal of its own.
type Terminal struct {
	world  *World
	cmd    *exec.Cmd
	pty    *os.File
	screen *bufio.Reader
	shown  strings.Builder
}

// AtTerminal starts a command as a person would.
func (w *World) AtTerminal(args ...string) *Terminal {
	w.t.Helper()
	t := &Terminal{world: w, cmd: w.Command(args...)}
	t.cmd.Stdin = nil
	var err error
	if t.pty, err = pty.Start(t.cmd); err != nil {
		w.t.Fatal(err)
	}
	t.screen = bufio.NewReader(t.pty)
	w.t.Cleanup(func() {
		if t.cmd.ProcessState == nil {
			_ = t.cmd.Process.Kill()
			_ = t.cmd.Wait()
		}
		_ = t.pty.Close()
	})
	return t
}

// Await reads until text is next shown.
func (t *Terminal) Await(text string) *Terminal {
	t.world.t.Helper()
	for from := t.shown.Len(); !strings.HasSuffix(t.shown.String()[from:], text); {
		next, err := t.screen.ReadByte()
		if err != nil {
			t.world.t.Fatalf("the terminal never showed %q:\n%s", text, &t.shown)
		}
		t.shown.WriteByte(next)
	}
	return t
}

// Type presses keys.
func (t *Terminal) Type(keys string) {
	t.world.t.Helper()
	if _, err := t.pty.WriteString(keys); err != nil {
		t.world.t.Fatal(err)
	}
}

// Wait returns all that was shown, as Stdout.
func (t *Terminal) Wait() Output {
	t.world.t.Helper()
	_, _ = io.Copy(&t.shown, t.screen) // Linux ends a terminal with EIO
	return Output{Stdout: t.shown.String(), Code: t.world.status(t.cmd.Wait())}
}
