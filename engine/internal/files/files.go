// Package files looks after a live sandbox's writable directories. They are either
// bound, so that the sandbox writes this machine's own, or mirrored over the link.
// Both kinds are held to --disk, and end with the sandbox's work in this machine's directories.
package files

import (
	"github.com/paddock-run/paddock/engine/internal/layout"
	"github.com/paddock-run/paddock/engine/internal/recorder"
	"github.com/paddock-run/paddock/engine/internal/verdict"
)

// Files are the directories of one sandbox.
type Files interface {
	// RefreshLogins brings the login files in this machine's copy of the home up to date. A failure stops the run.
	RefreshLogins() (ok bool)
	// Flush brings back the last changes, and so needs the link. If nothing was used, a failure loses nothing.
	Flush(used bool)
	// Close takes a last look, once the sandbox is gone.
	Close() Report
}

// Report says what went wrong with the files, if anything.
type Report struct {
	Disk   *verdict.Outcome // they passed their limit, or filled this machine's disk
	Remote *verdict.Outcome // the last changes did not all come back, or passed the limit where they were
}

// Config is what both kinds need.
type Config struct {
	Events  *recorder.Recorder
	Scratch layout.Scratch
	Dirs    []string // on this machine, the checkout first
	Limit   int64    // how much they may grow; zero for no limit
}
