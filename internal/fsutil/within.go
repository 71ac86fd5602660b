// Package fsutil compares clean, slash-separated paths by their spelling. A guard on this machine's files needs
// package hostpath instead, since one file has many spellings. It also reads a file's ctime on any system.
package fsutil

import (
	"path"
	"slices"
	"strings"
)

// Within reports whether name is one of dirs or lies below one.
func Within(name string, dirs ...string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return name == dir || Below(name, dir) })
}

// Below reports whether name lies below dir, and is not dir itself.
func Below(name, dir string) bool {
	return name != dir && strings.HasPrefix(name, strings.TrimSuffix(dir, "/")+"/")
}

// WithinSet is [Within] for a large set of directories, which are the keys whose values are not zero.
func WithinSet[V comparable](name string, dirs map[string]V) bool {
	var zero V
	for ; len(dirs) > 0 && name != "." && name != "/"; name = path.Dir(name) {
		if dirs[name] != zero {
			return true
		}
	}
	return false
}
