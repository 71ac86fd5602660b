// Command paddock runs a coding agent in a container that it cannot leave.
package main

import (
	"os"

	"github.com/paddock-run/paddock/internal/cli"
)

// version is set by the linker for a release. `go install` records its own.
var version string

func main() { os.Exit(cli.Main(version)) }
