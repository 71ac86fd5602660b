package world

import (
	"github.com/creack/pty"
	"golang.org/x/term"
)

// Resize changes the window, as dragging its corner would.
func (t *Terminal) Resize(rows, columns uint16) {
	t.world.t.Helper()
	if err := pty.Setsize(t.pty, &pty.Winsize{Rows: rows, Cols: columns}); err != nil {
		t.world.t.Fatal(err)
	}
}

// Pid is the command's.
func (t *Terminal) Pid() int { return t.cmd.Process.Pid }

// Modes are the terminal's settings, such as echo. They can be read after the command has ended.
func (t *Terminal) Modes() term.State {
	t.world.t.Helper()
	return t.world.modes(int(t.pty.Fd()))
}

// FreshModes are those of a terminal that no program has touched.
func (w *World) FreshModes() term.State {
	w.t.Helper()
	master, slave, err := pty.Open()
	if err != nil {
		w.t.Fatal(err)
	}
	defer master.Close()
	defer slave.Close()
	return w.modes(int(master.Fd()))
}

func (w *World) modes(fd int) term.State {
	w.t.Helper()
	state, err := term.GetState(fd)
	if err != nil {
		w.t.Fatal(err)
	}
	return *state
}
