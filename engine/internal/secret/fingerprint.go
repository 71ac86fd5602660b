package secret

import (
	"crypto/sha256"
	"os"
	"slices"

	"github.com/paddock-run/paddock/internal/state/runstore"
	"github.com/paddock-run/paddock/internal/text/redact"
)

// fingerprintsFile is among a run's files until its result, since the diff is made after the scratch directory has gone.
const fingerprintsFile = "fingerprints"

// fingerprint lets the recovery of a dead plugin's run recognise a secret that was never stored.
type fingerprint struct {
	Length int
	// Rolling spares most places the digest, and is too short to give the secret away.
	Rolling uint16
	Digest  [sha256.Size]byte
}

func roll(sum uint16, next byte) uint16 { return sum*31421 + uint16(next) }

func fingerprintOf(secret []byte) fingerprint {
	f := fingerprint{Length: len(secret), Digest: sha256.Sum256(secret)}
	for _, b := range secret {
		f.Rolling = roll(f.Rolling, b)
	}
	return f
}

// find returns the secret if data holds it.
func (f fingerprint) find(data []byte) string {
	sum, weight := uint16(0), uint16(1)
	for range f.Length {
		weight = roll(weight, 0)
	}
	for i, b := range data {
		sum = roll(sum, b)
		start := i + 1 - f.Length
		if start > 0 {
			sum -= weight * uint16(data[start-1])
		}
		if start >= 0 && sum == f.Rolling && sha256.Sum256(data[start:i+1]) == f.Digest {
			return string(data[start : i+1])
		}
	}
	return ""
}

// SaveFingerprints lets [Recall] stand in for this set.
func (s *Set) SaveFingerprints(run *runstore.Run) error {
	var fingerprints []fingerprint
	for secret, shared := range s.known {
		if shared {
			fingerprints = append(fingerprints, fingerprintOf([]byte(secret)))
		}
	}
	return runstore.WriteJSON(run.Path(fingerprintsFile), fingerprints)
}

// Recall returns a set that recognises the secrets of a run whose plugin died.
// With an error, as for a run that died before it had a sandbox, the set is empty.
func Recall(run *runstore.Run) (*Set, error) {
	var fingerprints []fingerprint
	if err := runstore.ReadJSON(run.Path(fingerprintsFile), &fingerprints); err != nil {
		return new(Set), err
	}
	return &Set{forgotten: fingerprints}, nil
}

// RemoveFingerprints is for a run that has its result.
func RemoveFingerprints(run *runstore.Run) { _ = os.Remove(run.Path(fingerprintsFile)) }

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
