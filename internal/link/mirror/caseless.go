package mirror

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-run/paddock/internal/fsutil"
)

// IgnoresCase reports whether the tree's file system takes two names that differ only in case for one, as that of macOS does.
func (t *Tree) IgnoresCase() bool {
	probe := filepath.Join(t.dir, t.part)
	if err := os.Mkdir(probe, 0o700); err != nil {
		return true // which costs nothing unless there are such names
	}
	defer os.Remove(probe)
	_, err := os.Lstat(filepath.Join(t.dir, strings.ToUpper(t.part)))
	return err == nil
}

// fitCaseless prepares the changes for an end that ignores case. It holds back a name whose twin in another case stays there,
// since writing one would replace the other. It returns the names whose twin is removed, which must not be written before that.
func (s *scan) fitCaseless() (respelled map[string]bool) {
	leaving, taken := map[string]bool{}, map[string]string{}
	for name := range s.known {
		taken[strings.ToLower(name)] = name
	}
	for _, name := range s.removed {
		leaving[strings.ToLower(name)] = true
		delete(taken, strings.ToLower(name))
	}
	respelled = map[string]bool{}
	held := map[string]bool{}
	s.changed = slices.DeleteFunc(s.changed, func(c change) bool {
		folded := strings.ToLower(c.name)
		if fsutil.WithinSet(c.name, held) {
			return true
		}
		if twin, ok := taken[folded]; ok && twin != c.name {
			held[c.name] = true
			s.miss(c.name, fmt.Errorf("the host's file system takes it for %q", twin))
			return true
		}
		taken[folded], respelled[c.name] = c.name, fsutil.WithinSet(folded, leaving)
		return false
	})
	return respelled
}
