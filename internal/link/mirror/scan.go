package mirror

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/paddock-run/paddock/internal/fsutil"
	"github.com/paddock-run/paddock/internal/fsutil/safefs"
)

// clockTick allows for the coarse clock that stamps files.
const clockTick = 25 * time.Millisecond

// A stamp that still matches proves a file untouched, since no process can set ctime.
type stamp struct {
	state
	pass uint32 // the last scan that saw it
}

type state struct {
	inode              uint64
	ctime, mtime, size int64
	mode               fs.FileMode
}

func stateOf(info fs.FileInfo) state {
	if info.IsDir() {
		return state{mode: info.Mode()} // its entries speak for themselves
	}
	stat := info.Sys().(*syscall.Stat_t)
	return state{stat.Ino, fsutil.Ctime(stat), info.ModTime().UnixNano(), info.Size(), info.Mode()}
}

type change struct {
	name string
	state
}

type miss struct {
	name string
	why  error
}

// scan is one walk of files that may be changing under it.
type scan struct {
	*Tree
	options     SendOptions
	only, above map[string]bool // the paths asked for, and the directories that lead to them
	entries     int

	changed []change
	removed []string // children first
	unread  map[string]bool
	missed  []miss
}

var (
	errTooMany = fmt.Errorf("%w of %d files and directories", ErrTooLarge, maxEntries)
	errTooDeep = fmt.Errorf("it holds a path of over %d bytes or %d levels", maxPath, maxDepth)
)

func (t *Tree) scan(top *os.Root, options SendOptions) (*scan, error) {
	t.pass++
	s := &scan{Tree: t, options: options, only: map[string]bool{}, above: map[string]bool{}, unread: map[string]bool{}}
	for _, name := range options.Only {
		s.only[path.Clean(name)] = true
		for dir := path.Dir(path.Clean(name)); dir != "." && dir != "/"; dir = path.Dir(dir) {
			s.above[dir] = true
		}
	}
	if err := s.walk(top, "", 1); err != nil {
		return nil, err
	}
	s.findRemoved()
	return s, nil
}

func (s *scan) wants(name string) bool {
	return len(s.only) == 0 || s.above[name] || fsutil.WithinSet(name, s.only)
}

func (s *scan) walk(dir *os.Root, rel string, depth int) error {
	if s.options.BeforeListing != nil {
		s.options.BeforeListing(rel, dir)
	}
	listing, err := dir.Open(".")
	if err != nil {
		return err
	}
	defer listing.Close()
	for {
		names, err := listing.Readdirnames(256)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for _, base := range names {
			name := path.Join(rel, base)
			if len(name) > maxPath || depth > maxDepth {
				s.miss(rel, errTooDeep)
			} else if err := s.visit(dir, name, depth); errors.Is(err, errTooMany) {
				return err
			} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
				s.miss(name, err)
			}
		}
	}
}

func (s *scan) miss(name string, why error) {
	if !s.unread[name] {
		s.unread[name], s.missed = true, append(s.missed, miss{name, why})
	}
}

func (s *scan) visit(dir *os.Root, name string, depth int) error {
	if s.skip[name] || !s.wants(name) {
		return nil
	}
	info, err := dir.Lstat(path.Base(name))
	if err != nil || s.isMasked(info) || info.Mode()&(fs.ModeSocket|fs.ModeDevice) != 0 {
		return err
	}
	if s.entries++; s.entries > maxEntries {
		return errTooMany
	}
	need := map[fs.FileMode]fs.FileMode{0: 0o400, fs.ModeDir: 0o500}[info.Mode().Type()]
	if !s.options.Last && info.Mode()&need != need {
		return fs.ErrPermission
	}
	now, before := stateOf(info), s.known[name]
	if before != nil {
		before.pass = s.pass
	}
	if before == nil || before.state != now {
		s.changed = append(s.changed, change{name, now})
	}
	if !info.IsDir() {
		return nil
	}
	child, err := safefs.OpenDir(dir, path.Base(name))
	if err != nil {
		return err
	}
	defer child.Close()
	return s.walk(child, name, depth+1)
}

// findRemoved also takes what was not asked for, if it lay in a directory that is one no more.
func (s *scan) findRemoved() {
	gone := map[string]bool{}
	for _, c := range s.changed {
		if before := s.known[c.name]; before != nil && before.mode.IsDir() && !c.mode.IsDir() {
			gone[c.name] = true
		}
	}
	for name, before := range s.known {
		if before.pass != s.pass && s.wants(name) && !fsutil.WithinSet(name, s.unread) {
			gone[name] = true
		}
	}
	for name, before := range s.known {
		if before.pass != s.pass && fsutil.WithinSet(name, gone) {
			s.removed = append(s.removed, name)
		}
	}
	slices.Sort(s.removed)
	slices.Reverse(s.removed)
}

// Note records that the other end has the files as they are now. Nothing may be writing them.
func (t *Tree) Note() error {
	top, err := safefs.OpenRoot(t.dir)
	if err != nil {
		return err
	}
	defer top.Close()
	s, err := t.scan(top, SendOptions{})
	if err != nil {
		return err
	}
	(&Sent{tree: t, changed: s.changed}).Confirm()
	time.Sleep(clockTick) // or the next write could get the same ctime
	return nil
}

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
