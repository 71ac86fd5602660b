package apply

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/paddock-run/paddock/internal/safefs"
)

// A record has, by path, the version of a run or its resumes that one work tree was last given.
// The versions' blobs are kept beside it, so it outlasts the run that they came from.
type record map[string]applied

type applied struct {
	Mode, ID string
	Run      time.Time // when the run that brought it was created
	// Unmarked is where the merge started, if it wrote conflict markers.
	Unmarked *[2]string
	// TakenBack is set once an apply has skipped the path because the user undid some of this version.
	TakenBack bool
}

func (a applied) version() version { return version{a.Mode, a.ID} }

// delivered reports whether this run or an earlier one has been applied anywhere, or made into a branch.
func delivered(work Work) bool {
	_, err := os.Stat(work.RecordDir)
	return err == nil
}

func markDelivered(work Work) error {
	return os.MkdirAll(filepath.Join(work.RecordDir, "objects", "pack"), 0o700)
}

func recordedObjects(work Work) []string {
	if !delivered(work) {
		return nil
	}
	return []string{filepath.Join(work.RecordDir, "objects")}
}

func recordFile(work Work, repo string) string {
	return filepath.Join(work.RecordDir, fmt.Sprintf("%x", sha256.Sum256([]byte(repo))))
}

// loadRecord returns nil for a work tree that has none.
func (s *scratch) loadRecord(ctx context.Context, file string) (record, error) {
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	r := record{}
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&r); err != nil { // gob, since a path need not be UTF-8
		return nil, err
	}
	if missing, err := s.feed(ctx, r.blobs(nil, s.base), "cat-file", "--batch-check"); err != nil || strings.Contains(missing, "missing") {
		return nil, errors.Join(errors.New("it lacks a file's content"), err)
	}
	return r, nil
}

// blobs lists, one a line, the ids that neither old nor the base has at their path.
func (r record) blobs(old record, base files) string {
	var ids strings.Builder
	for name, a := range r {
		if a.ID != "" && a.ID != old[name].ID && a.ID != base[name].id {
			ids.WriteString(a.ID + "\n")
		}
	}
	return ids.String()
}

// keepBlobs copies beside the records what r has that the stored one lacks.
func (s *scratch) keepBlobs(ctx context.Context, work Work, r, stored record) error {
	ids := r.blobs(stored, s.base)
	if err := markDelivered(work); err != nil || ids == "" {
		return err
	}
	_, err := s.feed(ctx, ids, "pack-objects", "--quiet", "--window=0", "--compression=1", filepath.Join(work.RecordDir, "objects", "pack", "pack"))
	return err
}

func (r record) save(file string) error {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(r); err != nil {
		return err
	}
	return safefs.WriteAtomic(file, data.Bytes(), 0o600)
}
