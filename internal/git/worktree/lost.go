package worktree

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// An ignoredDir is a directory that a --workdir started with and its rules ignore.
type ignoredDir struct {
	Path  string
	Files []string // from the root, each directory's together
}

// listIgnored takes the names alone, to tell later which have gone.
func listIgnored(top, dir string) ignoredDir {
	found := ignoredDir{Path: dir}
	_ = filepath.WalkDir(filepath.Join(top, dir), func(name string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() && isDotGit(d.Name()) {
			return fs.SkipDir // it is masked
		} else if err == nil && d.Type().IsRegular() {
			found.Files = append(found.Files, strings.TrimPrefix(name[len(top):], "/"))
		}
		return nil
	})
	return found
}

// lostFiles warns of a --workdir's deleted files that the diff cannot bring back, since paddock has no copy of them.
func lostFiles(root *os.Root, unsaved []string, dirs []ignoredDir) (warnings []string) {
	if len(unsaved) > 0 {
		warnings = append(warnings, fmt.Sprintf("files that are ignored or too large for the diff were deleted from --workdir (%s), and paddock has no copy of them", quoteFew(unsaved)))
	}
	var emptied, gone []string
	for _, dir := range dirs {
		files := make([]entry, len(dir.Files))
		for i, name := range dir.Files {
			files[i].Path = name
		}
		eachInfo(root, files, func(e *entry, info fs.FileInfo) { e.Stamp = stampOf(info) })
		if files = slices.DeleteFunc(files, func(e entry) bool { return e.Stamp != stamp{} }); len(files) > 0 {
			emptied = append(emptied, dir.Path+"/")
		}
		for _, e := range files {
			gone = append(gone, e.Path)
		}
	}
	if len(gone) > 0 {
		warnings = append(warnings, fmt.Sprintf("files in ignored directories (%s) were deleted from --workdir (%s), and paddock has no copy of them", quoteFew(emptied), quoteFew(gone)))
	}
	return warnings
}
