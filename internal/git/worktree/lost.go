package worktree

import (
	"io/fs"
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
func lostFiles(top string, unsaved []string, dirs []ignoredDir) (warnings notes) {
	warnings.about(unsaved, "files that are ignored or too large for the diff were deleted from --workdir (%s), and paddock has no copy of them")
	var files []entry
	for _, dir := range dirs {
		for _, name := range dir.Files {
			files = append(files, entry{Path: name})
		}
	}
	present := map[string]bool{}
	_ = eachInfo(top, files, func(e *entry, _ fs.FileInfo) { present[e.Path] = true }) // what cannot be seen counts as gone
	var emptied, gone []string
	for _, dir := range dirs {
		if missing := slices.DeleteFunc(dir.Files, func(name string) bool { return present[name] }); len(missing) > 0 {
			emptied, gone = append(emptied, dir.Path+"/"), append(gone, missing...)
		}
	}
	warnings.about(emptied, "files in ignored directories (%s) were deleted from --workdir (%s), and paddock has no copy of them", quoteFew(gone))
	return warnings
}
