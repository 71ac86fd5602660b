package request

// Shell is what to start in a run's sandbox in place of the harness.
type Shell struct {
	Command []string // Command is the program and its arguments. The default is bash, or else sh.
	// Terminal gives the shell a pseudo-terminal, whose output is all stdout. The default is pipes.
	Terminal *Terminal
}

// Terminal describes the caller's terminal.
type Terminal struct {
	Name string     // Name is the value of TERM.
	Size WindowSize // Size is the size of the window, until it is resized.
}

// WindowSize is the size of a terminal.
type WindowSize struct {
	Rows    uint16 // Rows is the height in characters.
	Columns uint16 // Columns is the width in characters.
}
