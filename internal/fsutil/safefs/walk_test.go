package safefs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func sampleTree(t *testing.T) *os.Root {
	root, err := os.OpenRoot(t.TempDir())
	must(t, err)
	t.Cleanup(func() { root.Close() })
	must(t, root.MkdirAll("d/e", 0o700), root.WriteFile("d/e/f", []byte("1234"), 0o600), root.WriteFile("a", []byte("56"), 0o600),
		root.Symlink("d", "link"), syscall.Mkfifo(filepath.Join(root.Name(), "fifo"), 0o600))
	return root
}

// describe lists what a walk visits, with each file's content and each link's target.
func describe(ctx context.Context, w *Walker, root *os.Root, name string) (string, error) {
	var seen strings.Builder
	err := w.Walk(ctx, root, name, func(entry Entry) error {
		seen.WriteString(" " + entry.Path + "=" + entry.Link)
		if !entry.Mode().IsRegular() {
			return nil
		}
		return entry.Read(func(content io.Reader) error {
			_, err := io.Copy(&seen, content)
			return err
		})
	})
	return strings.TrimSpace(seen.String()), err
}

func TestWalk(t *testing.T) {
	root, custom := sampleTree(t), errors.New("too much")
	for label, c := range map[string]struct {
		walker     Walker
		name, want string
		err        error
	}{
		"all, just in bounds": {Walker{Entries: 7, Bytes: 6}, ".", ".= a=56 d= d/e= d/e/f=1234 fifo= link=d", nil},
		"a part":              {Walker{Entries: 2, Bytes: 4}, "d/e", "d/e= d/e/f=1234", nil},
		"skipped is free":     {Walker{Entries: 4, Bytes: 2, Skip: func(name string) bool { return name == "d" }}, ".", ".= a=56 fifo= link=d", nil},
		"one entry too many":  {Walker{Entries: 6, Bytes: 6}, ".", ".= a=56 d= d/e= d/e/f=1234 fifo=", ErrTooLarge},
		"one byte too many":   {Walker{Entries: 7, Bytes: 5, Exceeded: custom}, ".", ".= a=56 d= d/e=", custom},
		"a crowded directory": {Walker{Entries: 4, Bytes: 6}, ".", ".=", ErrTooLarge},
		"no limits given":     {Walker{}, ".", "", ErrTooLarge},
		"through a link":      {Walker{Entries: 7, Bytes: 6}, "link/e", "", ErrWrongType},
		"absent":              {Walker{Entries: 7, Bytes: 6}, "d/none", "", fs.ErrNotExist},
	} {
		if got, err := describe(t.Context(), &c.walker, root, c.name); got != c.want || !errors.Is(err, c.err) {
			t.Errorf("%s: got %q and %v, want %q and %v", label, got, err, c.want, c.err)
		}
	}
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(custom)
	if _, err := describe(ctx, &Walker{Entries: 7, Bytes: 6}, root, "."); !errors.Is(err, custom) {
		t.Errorf("a cancelled walk gave %v", err)
	}
}

func TestWalkMendsOnlyWhenAsked(t *testing.T) {
	root := sampleTree(t)
	must(t, root.Chmod("d/e/f", 0), root.Chmod("d", 0))
	_, _ = describe(t.Context(), &Walker{Entries: 7, Bytes: 6}, root, "d") // root can read them anyway
	if info, err := root.Lstat("d"); err != nil || info.Mode().Perm() != 0 {
		t.Errorf("the user's directory became %v, %v", info, err)
	}
	if got, err := describe(t.Context(), &Walker{Entries: 7, Bytes: 6, Mend: true}, root, "d"); err != nil || got != "d= d/e= d/e/f=1234" {
		t.Errorf("got %q, %v", got, err)
	}
	must(t, root.Chmod("d", 0o700))
}

func TestWalkOfATreeThatChanges(t *testing.T) {
	root := sampleTree(t)
	walker := Walker{Entries: 9, Bytes: 9}
	must(t, walker.Walk(t.Context(), root, "a", func(entry Entry) error {
		must(t, root.WriteFile("a", []byte("5678"), 0o600))
		return entry.Read(func(content io.Reader) error {
			if data, _ := io.ReadAll(content); string(data) != "56" {
				t.Errorf("a file that grew gave %q", data)
			}
			return nil
		})
	}))
	err := walker.Walk(t.Context(), root, "d", func(Entry) error {
		return errors.Join(root.Rename("d", "moved"), root.Symlink("moved", "d"))
	})
	if !errors.Is(err, ErrWrongType) {
		t.Errorf("a directory that became a link gave %v", err)
	}
}

// This copies a file or a directory. Links stay links, and sockets, FIFOs and devices are left out.
func ExampleWalker_Walk() {
	from, _ := os.OpenRoot(".")
	defer from.Close()
	to, _ := os.MkdirTemp("", "copy-")
	defer os.RemoveAll(to)

	walker := Walker{Entries: 1000, Bytes: 1 << 20, Exceeded: errors.New("there is too much to copy")}
	err := walker.Walk(context.Background(), from, "walk.go", func(entry Entry) error {
		target := filepath.Join(to, entry.Path)
		switch entry.Mode().Type() {
		case fs.ModeDir:
			return os.Mkdir(target, 0o755)
		case fs.ModeSymlink:
			return os.Symlink(entry.Link, target)
		case 0:
			return entry.Read(func(content io.Reader) error {
				out, err := os.Create(target)
				if err != nil {
					return err
				}
				_, err = io.Copy(out, content)
				return errors.Join(err, out.Close())
			})
		}
		return nil
	})
	fmt.Println(walker.Entries, err)
	// Output: 999 <nil>
}

func TestAWalkCanGoOnPastWhatItCannotRead(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Mkdir(dir+"/a", 0o700), os.Mkdir(dir+"/b", 0o700), os.Mkdir(dir+"/c", 0o700))
	var unread, visited []string
	walker := Walker{Entries: 9, Unreadable: func(name string) { unread = append(unread, name) }}
	must(t, InRoot(dir, func(root *os.Root) error {
		return walker.Walk(t.Context(), root, ".", func(found Entry) error {
			if visited = append(visited, found.Path); found.Path == "a" {
				return errors.Join(found.Dir.Remove("a"), found.Dir.Remove("b"))
			}
			return nil
		})
	}))
	if got := fmt.Sprint(visited, unread); got != "[. a c] [a b]" {
		t.Errorf("visited and could not read %s", got)
	}
}
