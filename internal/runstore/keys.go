package runstore

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/paddock-run/paddock/internal/safefs"
)

// keys/HASH holds the id of the run that has an idempotency key. It is changed only within [Store.Exclusively].

// HashKey is an idempotency key as a [Record] holds it. No key has no hash.
func HashKey(key string) string {
	if key == "" {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(key)))
}

// FindByKey returns nil if no run has the key.
func (s *Store) FindByKey(key string) (run *Run, err error) {
	if key == "" {
		return nil, nil
	}
	id, err := os.ReadFile(s.Path("keys", HashKey(key)))
	if err == nil {
		run, err = s.load(string(id))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return run, err
}

// claimKey comes before the record is saved, so that no run exists that its key would not find.
func (r *Run) claimKey() error {
	if r.KeyHash == "" {
		return nil
	}
	if err := os.MkdirAll(r.store.Path("keys"), 0o700); err != nil {
		return err
	}
	return safefs.WriteAtomic(r.store.Path("keys", r.KeyHash), []byte(r.ID), 0o600)
}

// releaseKey may fail: a key that names no run is free.
func (r *Run) releaseKey() {
	if r.KeyHash != "" {
		_ = os.Remove(r.store.Path("keys", r.KeyHash))
	}
}
