package images

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/opencontainers/go-digest"

	"github.com/paddock-run/paddock/images/store"
	"github.com/paddock-run/paddock/internal/fsutil/safefs"
)

// A Ledger is a directory with a file for each image that [Build] made. An engine has other users, and
// their images may carry paddock's label, so only this says which are ours to remove.
// A file holds the tag, is named for the tag and the image's id, and was modified at the last use.
type Ledger string

// Built is one image of a [Ledger].
type Built struct {
	Tag      string
	LastUsed time.Time
	file     string
}

func tagPrefix(tag string) string { return digest.FromString(tag).Encoded() + "-" }

func entryName(tag, id string) string { return tagPrefix(tag) + digest.FromString(id).Encoded() }

func (l Ledger) add(tag string, image store.Image) error {
	if l == "" {
		return nil
	}
	if err := os.MkdirAll(string(l), 0o700); err != nil {
		return err
	}
	return safefs.WriteAtomic(filepath.Join(string(l), entryName(tag, image.ID)), []byte(tag), 0o600)
}

// touch comes before the engine is asked for the image: a removal then either sees the use, or is over.
func (l Ledger) touch(ctx context.Context, tag string) error {
	if l == "" {
		return nil
	}
	names, _ := fs.Glob(os.DirFS(string(l)), tagPrefix(tag)+"*") // the pattern is sound
	for _, name := range names {
		file := filepath.Join(string(l), name)
		if found, err := os.ReadFile(file); !errors.Is(err, fs.ErrNotExist) && string(found) != tag {
			// No removal lists a damaged entry, so it is no reason to stop a run. Its name says what it held.
			_ = safefs.WriteAtomic(file, []byte(tag), 0o600)
		} else if err := withEntry(ctx, file, func() error { return os.Chtimes(file, time.Time{}, time.Now()) }); err != nil {
			return err
		}
	}
	return nil
}

// withEntry locks the file for step. One that has been removed is no error.
func withEntry(ctx context.Context, file string, step func() error) error {
	held := flock.New(file, flock.SetFlag(os.O_RDWR))
	defer held.Close()
	_, err := held.TryLockContext(ctx, lockPoll)
	if err == nil {
		err = step()
	}
	if _, gone := os.Stat(file); errors.Is(err, fs.ErrNotExist) && gone != nil {
		return nil
	}
	return err
}

// UnusedSince lists the images last used before cutoff, on whatever engine.
func (l Ledger) UnusedSince(cutoff time.Time) (unused []Built) {
	names, _ := fs.Glob(os.DirFS(string(l)), "*-*") // the pattern is sound
	for _, name := range names {
		file := filepath.Join(string(l), name)
		tag, _ := os.ReadFile(file) // it may just have been removed
		if info, err := os.Stat(file); err == nil && strings.HasPrefix(name, tagPrefix(string(tag))) && info.ModTime().Before(cutoff) {
			unused = append(unused, Built{Tag: string(tag), LastUsed: info.ModTime(), file: file})
		}
	}
	return unused
}

// In says whether the tag names, in this engine, the very image that was built.
func (b Built) In(ctx context.Context, engine store.Store) (bool, error) {
	image, err := engine.InspectImage(ctx, b.Tag)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	return err == nil && image.Labels[ownerLabel] != "" && entryName(b.Tag, image.ID) == filepath.Base(b.file), err
}

// Remove returns an error that wraps [store.ErrInUse] if the image is needed, or has been used since it was listed.
func (b Built) Remove(ctx context.Context, engine store.Store) error {
	return withEntry(ctx, b.file, func() error {
		info, err := os.Stat(b.file)
		if err != nil {
			return err
		}
		if !info.ModTime().Equal(b.LastUsed) {
			return fmt.Errorf("%w: %s", store.ErrInUse, b.Tag)
		}
		if err := engine.RemoveImage(ctx, b.Tag); err != nil {
			return err
		}
		return os.Remove(b.file)
	})
}
