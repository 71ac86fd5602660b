// Package statedir finds where paddock keeps runs and approvals.
package statedir

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
)

// Variable overrides the default.
const Variable = "PADDOCK_HOME"

// Find returns an absolute path: chosen if it is set, else $PADDOCK_HOME, else one in the XDG state directory.
func Find(chosen string) (string, error) {
	if dir := cmp.Or(chosen, os.Getenv(Variable)); dir != "" {
		return filepath.Abs(dir)
	}
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "paddock"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", errors.New("there is nowhere to keep runs: set HOME or " + Variable)
	}
	return filepath.Join(home, ".local", "state", "paddock"), nil
}
