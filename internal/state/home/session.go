package home

import (
	"context"
	"errors"
	"fmt"
	"io"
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
	found, err := copySession(used, names, except, fresh, scrub)
	if err != nil || !found {
		return errors.Join(err, os.RemoveAll(fresh))
	}
	if err := os.RemoveAll(kept); err != nil {
		return err
	}
	return os.Rename(fresh, kept)
}

func copySession(used *os.Root, names, except []string, dir string, scrub func([]byte)) (found bool, err error) {
	into, err := Create(dir)
	if err != nil {
		return false, err
	}
	walker := safefs.Walker{
		Entries: maxCopyFiles, Bytes: maxCopyBytes, Mend: true,
		Exceeded: fmt.Errorf("they hold more than %d MiB or %d files, or are over %d directories deep", maxCopyBytes>>20, maxCopyFiles, maxSessionDepth),
		Skip:     func(name string) bool { return slices.Contains(except, name) },
	}
	visit := func(entry safefs.Entry) error {
		if strings.Count(entry.Path, "/") > maxSessionDepth {
			return walker.Exceeded
		}
		if !entry.Mode().IsRegular() {
			return nil
		}
		found = true
		return entry.Read(func(content io.Reader) error { return into.keep(entry.Path, content, scrub) })
	}
	for _, name := range names {
		name = path.Clean(name)
		err := walker.Walk(context.Background(), used, name, visit)
		// The harness need not have made each name, and may have put a link or a file above it.
		failed, _ := errors.AsType[*fs.PathError](err)
		absent := failed != nil && failed.Path == name && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, safefs.ErrWrongType))
		if err != nil && !absent {
			return false, err
		}
	}
	return found, nil
}

func (h *Home) keep(name string, content io.Reader, scrub func([]byte)) error {
	data, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	scrub(data)
	if err := h.Write(name, nil, 0o600); err != nil { // which checks the name and makes the directories
		return err
	}
	// Synced, since it is about to replace the only other copy.
	return safefs.WriteAtomic(filepath.Join(h.dir, name), data, 0o600)
}
