package secret

import (
	"slices"

	"github.com/paddock-run/paddock/internal/text/redact"
)

// Scan notices a secret in what is written to it.
type Scan struct {
	redact.Stream
	forgotten []fingerprint
	recent    []byte // enough for one of them that two writes share
}

// NewScan returns a scan for the secrets of this set.
func (s *Set) NewScan() *Scan {
	return &Scan{Stream: redact.Stream{Set: &s.Set}, forgotten: s.forgotten}
}

// HasSecrets is false if there is nothing to look for.
func (s *Scan) HasSecrets() bool { return !s.Set.Empty() || len(s.forgotten) > 0 }

func (s *Scan) Write(p []byte) (int, error) {
	if !s.Found && !s.Set.Empty() {
		s.Next(string(p))
	}
	if !s.Found && len(s.forgotten) > 0 {
		text, longest := slices.Concat(s.recent, p), 0
		for _, f := range s.forgotten {
			s.Found, longest = s.Found || f.find(text) != "", max(longest, f.Length)
		}
		s.recent = text[max(0, len(text)-longest):]
	}
	return len(p), nil
}
