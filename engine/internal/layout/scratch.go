package layout

import (
	"path/filepath"
	"strings"

	"github.com/paddock-run/paddock/internal/state/runstore"
)

// Scratch is the directory of a sandbox's files that are removed when it ends: the home, /tmp, the inputs and init.
type Scratch string

// ScratchOf is that of a run's sandbox.
func ScratchOf(run *runstore.Run) Scratch { return Scratch(run.Path("sandbox")) }

// Path is a path in the directory.
func (s Scratch) Path(name string) string { return filepath.Join(string(s), name) }

// Init is the sandbox's own copy of paddock-init.
func (s Scratch) Init() string { return s.Path("init") }

// Ballast is a file of [BallastBytes].
func (s Scratch) Ballast() string { return s.Path("ballast") }

// BallastBytes are freed when a sandbox has ended, so that a result fits on a disk that was filled at one stroke.
const BallastBytes = 1 << 20

// OnHost is the view from this machine, given the checkout.
func (s Scratch) OnHost(root string) View {
	return View{Root: root, Home: s.Home(), Tmp: s.Tmp(), Inputs: s.Path("inputs")}
}

// Home is the private home.
func (s Scratch) Home() string { return s.Path("home") }

// Tmp is the sandbox's /tmp.
func (s Scratch) Tmp() string { return s.Path("tmp") }

// InitSuffix is the end of [Scratch.Init] from the run's id on, which is the same however the state directory is mounted.
func (s Scratch) InitSuffix() string {
	return strings.TrimPrefix(s.Init(), filepath.Dir(filepath.Dir(string(s))))
}
