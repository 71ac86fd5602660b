package task

import (
	"os"

	"github.com/paddock-run/paddock/engine/internal/sandbox"
	"github.com/paddock-run/paddock/internal/fsutil/safefs"
	"github.com/paddock-run/paddock/internal/state/home"
	"github.com/paddock-run/paddock/internal/text/redact"
)

// maxFreshTokens keeps a harness from making every search for secrets slow.
const maxFreshTokens = 64

// freshTokens are those that a harness puts in its login files as it runs. The harness chooses
// them, so they mask only its own output: it must not be able to hide what paddock observes.
type freshTokens struct {
	redact.Set
	count int
}

// learnTokens runs before each piece of output is passed on, since the file is written before it can be printed.
// If the file is out of reach, the piece may hold a token that nobody knows.
func (t *Task) learnTokens(sb *sandbox.Sandbox) (known bool) {
	if len(t.events.Journal.CredentialPaths) == 0 {
		return true
	}
	if !sb.RefreshLogins() {
		return false
	}
	_ = safefs.InRoot(t.dirs.Home, func(used *os.Root) error {
		for _, token := range home.Tokens(used, t.events.Journal.CredentialPaths, t.events.Journal.Logins) {
			if t.fresh.count < maxFreshTokens && t.fresh.Text(token) != redact.Mask {
				t.fresh.Add(token)
				t.fresh.count++
			}
		}
		return nil
	})
	return true
}
