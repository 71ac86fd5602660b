package engine

import (
	"os"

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
func (r *run) learnTokens() (known bool) {
	if len(r.journal.CredentialPaths) == 0 {
		return true
	}
	if err := r.pullLogins(); err != nil {
		if r.link.Err() == nil {
			r.stop(r.blamePull(err))
		}
		return false
	}
	_ = inRoot(r.scratch("home"), func(used *os.Root) error {
		for _, token := range home.Tokens(used, r.journal.CredentialPaths, r.journal.Logins) {
			if r.fresh.count < maxFreshTokens && r.fresh.Text(token) != redact.Mask {
				r.fresh.Add(token)
				r.fresh.count++
			}
		}
		return nil
	})
	return true
}
