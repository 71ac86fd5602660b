package home

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-run/paddock/internal/fsutil/safefs"
)

const maxSessionDepth = 32

// Keep copies the named files and directories out of a home that a harness has
// used, so that [Home.CopyIn] can give them to the next. They replace the directory
// kept only once all are copied. It takes regular files alone, none of them at or
// below a name in except, and passes each through scrub.
func Keep(used *os.Root, names, except []string, kept string, scrub func([]byte)) error {
	fresh := kept + ".new"
	if err := os.RemoveAll(fresh); err != nil {
		return err
	}
	into, err := Create(fresh)
	k := keeper{used: used, into: into, except: except, scrub: scrub}
	for _, name := range names {
		if err == nil {
			err = k.copy(path.Clean(name))
		}
	}
	if err != nil || !k.found {
		return errors.Join(err, os.RemoveAll(fresh))
	}
	if err := os.RemoveAll(kept); err != nil {
		return err
	}
	return os.Rename(fresh, kept)
}

type keeper struct {
	used   *os.Root
	into   *Home
	except []string
	scrub  func([]byte)
	found  bool
}

func (k *keeper) copy(name string) error {
	if slices.Contains(k.except, name) {
		return nil
	}
	if k.into.files++; k.into.files > maxCopyFiles || strings.Count(name, "/") > maxSessionDepth {
		return fmt.Errorf("there are more than %d, or they are over %d directories deep", maxCopyFiles, maxSessionDepth)
	}
	data, err := safefs.ReadFile(k.used, name, maxCopyBytes-k.into.bytes)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case errors.Is(err, safefs.ErrTooLarge):
		return fmt.Errorf("they hold more than %d MiB", maxCopyBytes>>20)
	case errors.Is(err, safefs.ErrWrongType):
		return k.copyDir(name)
	case err != nil:
		return err
	}
	k.into.bytes, k.found = k.into.bytes+int64(len(data)), true
	k.scrub(data)
	if err := k.into.Write(name, nil, 0o600); err != nil { // which checks the name and makes the directories
		return err
	}
	// Synced, since it is about to replace the only other copy.
	return safefs.WriteAtomic(filepath.Join(k.into.dir, name), data, 0o600)
}

func (k *keeper) copyDir(name string) error {
	dir, err := safefs.OpenDir(k.used, name)
	if errors.Is(err, safefs.ErrWrongType) {
		return nil // a link, a FIFO or a socket
	} else if err != nil {
		return err
	}
	listing, err := dir.Open(".")
	if err = errors.Join(err, dir.Close()); err != nil {
		return err
	}
	children, _ := listing.Readdirnames(maxCopyFiles + 1)
	if err := listing.Close(); err != nil {
		return err
	}
	for _, child := range children {
		if err := k.copy(name + "/" + child); err != nil {
			return err
		}
	}
	return nil
}
