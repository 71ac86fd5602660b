package images

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"
	"github.com/opencontainers/go-digest"

	"github.com/paddock-run/paddock/internal/fsutil/safefs"
)

const (
	maxTextBytes    = 1 << 20
	maxArgBytes     = 4 << 10
	maxContextFiles = 100_000
	maxContextBytes = 2 << 30

	// wholeContext is the pattern that selects everything.
	wholeContext = "*"
)

// entry is a file, directory or symbolic link of a context.
type entry struct {
	mode    fs.FileMode // type and permissions
	content string      // a file's digest or a link's target
}

func modeOf(info fs.FileInfo) fs.FileMode {
	if info.Mode().Type() == fs.ModeSymlink {
		return fs.ModeSymlink // Its permissions mean nothing, and macOS records the umask in them.
	}
	return info.Mode() & (fs.ModeType | fs.ModePerm)
}

// opener is [os.OpenFile], or that of an [os.Root].
type opener func(name string, flag int, perm fs.FileMode) (*os.File, error)

// copyRegular copies a regular file of at most limit bytes. It does not wait on a FIFO.
func copyRegular(to io.Writer, open opener, name string, limit int64) error {
	file, err := open(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%q is not a regular file", name)
	case info.Size() > limit:
		return fmt.Errorf("%q is larger than %d MiB", name, limit>>20)
	}
	_, err = io.CopyN(to, file, info.Size())
	return err
}

func readText(root *os.Root, name string) ([]byte, error) {
	var text bytes.Buffer
	err := copyRegular(&text, root.OpenFile, name, maxTextBytes)
	return text.Bytes(), err
}

// hashFile returns a file's digest, and writes the very bytes it hashed to tee.
func hashFile(open opener, name string, tee io.Writer) (string, error) {
	digester := digest.SHA256.Digester()
	err := copyRegular(io.MultiWriter(digester.Hash(), tee), open, name, maxContextBytes)
	return digester.Digest().String(), err
}

func readIgnore(root *os.Root, dockerfile string) ([]string, error) {
	for _, name := range []string{dockerfile + ".dockerignore", ".dockerignore", ".containerignore"} {
		text, err := readText(root, name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		if bytes.ContainsRune(text, 0) {
			return nil, fmt.Errorf("%s is not UTF-8 text: save it as UTF-8", name)
		}
		return ignorefile.ReadAll(bytes.NewReader(text))
	}
	return nil, nil
}

// scanContext hashes the files that the sources name and the ignore patterns leave.
func scanContext(root *os.Root, sources, ignore []string) (map[string]entry, error) {
	files, err := selectFiles(root, sources, ignore)
	if err != nil {
		return nil, err
	}
	for name, file := range files {
		if !file.mode.IsRegular() {
			continue
		}
		if file.content, err = hashFile(root.OpenFile, name, io.Discard); err != nil {
			return nil, fmt.Errorf("make %q readable, or list it in .dockerignore: %w", name, err)
		}
		files[name] = file
	}
	return files, nil
}

// selection is a walk of a context that reads no file, so that a limit is met quickly.
type selection struct {
	root       *os.Root
	sources    [][]string // patterns, split at slashes
	exceptions [][]string // the ignore patterns that start with "!", likewise
	ignore     *patternmatcher.PatternMatcher
	files      map[string]entry
	bytes      int64
	whole      bool // a source is the whole context
	viaLink    bool // a source names a link, and so perhaps any other file
}

func selectFiles(root *os.Root, sources, ignore []string) (map[string]entry, error) {
	matcher, err := patternmatcher.New(ignore)
	if err != nil {
		return nil, fmt.Errorf("fix the patterns in .dockerignore: %w", err)
	}
	s := &selection{root: root, ignore: matcher, files: map[string]entry{}}
	for _, source := range slices.Compact(slices.Sorted(slices.Values(sources))) {
		if source != wholeContext {
			s.sources = append(s.sources, strings.Split(source, "/"))
		}
	}
	for _, rule := range matcher.Patterns() {
		if rule.Exclusion() {
			s.exceptions = append(s.exceptions, strings.Split(rule.String(), "/"))
		}
	}
	s.whole = slices.Contains(sources, wholeContext)
	// Only what the build uses counts, and the walk passes through more than that.
	walker := safefs.Walker{Entries: math.MaxInt64, Bytes: math.MaxInt64, Skip: s.skips}
	if err := walker.Walk(context.Background(), root, ".", s.visit); err != nil {
		if _, unreadable := err.(*fs.PathError); unreadable { //nolint:errorlint // one that visit wrapped has its own advice
			err = fmt.Errorf("make the directory readable, or list it in .dockerignore: %w", err)
		}
		return nil, err
	}
	if s.viaLink && !s.whole {
		return selectFiles(root, append(slices.Clip(sources), wholeContext), ignore)
	}
	return s.files, nil
}

// match reports whether a source names this path or one below it, and whether the path is or lies in a source.
func (s *selection) match(name string) (named, selected bool) {
	parts := strings.Split(name, "/")
	for _, source := range s.sources {
		if overlaps(source, parts) {
			named = named || len(source) >= len(parts)
			selected = selected || len(source) <= len(parts)
		}
	}
	return named, selected || s.whole
}

// skips is true of a path at and below which the build uses nothing.
func (s *selection) skips(name string) bool {
	if named, selected := s.match(name); !named && !selected {
		return true
	}
	ignored, _ := s.ignore.MatchesOrParentMatches(name) // visit reports a bad pattern
	return ignored && !slices.ContainsFunc(s.exceptions, func(rule []string) bool { return overlaps(rule, strings.Split(name, "/")) })
}

func (s *selection) visit(found safefs.Entry) error {
	name := found.Path
	if name == "." {
		return nil
	}
	if ignored, err := s.ignore.MatchesOrParentMatches(name); err != nil {
		return fmt.Errorf("fix the patterns in .dockerignore: %w", err)
	} else if ignored {
		return nil
	}
	named, selected := s.match(name)
	if named && found.Mode().Type() == fs.ModeSymlink {
		if _, err := s.root.Stat(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("the link %q does not lead to a file of the build context: put the file itself there (%w)", name, err)
		}
		s.viaLink = true
	}
	switch kind := found.Mode().Type(); {
	case !selected, kind == fs.ModeSocket: // Both engines leave sockets out.
		return nil
	case kind == 0:
		s.bytes += found.Size()
	case kind != fs.ModeDir && kind != fs.ModeSymlink:
		return fmt.Errorf("%q is a FIFO or a device, which a build cannot use: list it in .dockerignore", name)
	}
	s.files[name] = entry{modeOf(found), found.Link}
	if len(s.files) > maxContextFiles || s.bytes > maxContextBytes {
		return fmt.Errorf("the build uses more than %d files or %d GiB: copy less, or list what it does not need in .dockerignore",
			maxContextFiles, maxContextBytes>>30)
	}
	return nil
}

// overlaps reports whether a pattern may match a path, a parent of it or something below it.
func overlaps(pattern, parts []string) bool {
	for i := range min(len(pattern), len(parts)) {
		if strings.Contains(pattern[i], "**") {
			return true
		}
		if matched, _ := path.Match(pattern[i], parts[i]); !matched && pattern[i] != parts[i] {
			return false
		}
	}
	return true
}
