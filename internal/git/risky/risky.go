// Package risky knows the files that tools on the host run without asking. The list is patterns.yaml.
package risky

import (
	_ "embed"
	"path"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

//go:embed patterns.yaml
var patternsFile []byte

type rule struct {
	names    []string
	anywhere bool
	reason   string
}

var rules = sync.OnceValue(func() (all []rule) {
	var groups []struct {
		Reason        string
		Top, Anywhere []string
	}
	if err := yaml.Unmarshal(patternsFile, &groups); err != nil {
		panic(err)
	}
	for _, group := range groups {
		for i, pattern := range slices.Concat(group.Top, group.Anywhere) {
			all = append(all, rule{strings.Split(pattern, "/"), i >= len(group.Top), group.Reason})
		}
	}
	return all
})

// Reason says what acts on the file at a slash-separated path, or nothing.
// isLink is asked only about a file that stands where such a tool expects a directory.
func Reason(file string, isLink func() bool) string {
	// Through upper case, since a file system that ignores case also takes a long s for an s.
	names := strings.Split(strings.ToLower(strings.ToUpper(file)), "/")
	for start := range names {
		for _, r := range rules() {
			rest := names[start:]
			shared := min(len(rest), len(r.names))
			if (start == 0 || r.anywhere) && slices.EqualFunc(r.names[:shared], rest[:shared], matches) && (shared == len(r.names) || isLink()) {
				return r.reason
			}
		}
	}
	return ""
}

func matches(pattern, name string) bool {
	if !strings.Contains(pattern, "*") {
		return pattern == name
	}
	matched, _ := path.Match(pattern, name)
	return matched
}
