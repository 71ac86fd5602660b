package request

// Shell is what to start in a run's sandbox in place of the harness.
type Shell struct {
	// Command is an argv. Empty means bash, or else sh.
	Command []string
	// Terminal gives it a pseudo-terminal, whose output is all stdout. Nil gives it pipes.
	Terminal *Terminal
}

// Terminal describes the caller's.
type Terminal struct {
	Name string // for TERM
	Size WindowSize
}

// WindowSize is in characters.
type WindowSize struct{ Rows, Columns uint16 }
