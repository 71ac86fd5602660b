package worktree

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/paddock-run/paddock/internal/errs/panics"
)

// filesPerWriter is the least that pays for starting another git.
const filesPerWriter = 500

// writePlainFiles writes and stamps the files that are their blobs byte for byte. Git's own parallel checkout has
// its workers contend for each directory, and leaves owner and stamp to two more passes.
// It follows no link and replaces nothing. What it passes over keeps the zero stamp, and is git's to write.
func writePlainFiles(ctx context.Context, g git, files []entry, owner *Owner) error {
	group, ctx := errgroup.WithContext(ctx)
	for part := range slices.Chunk(files, max(filesPerWriter, len(files)/runtime.GOMAXPROCS(0)+1)) {
		group.Go(panics.Guard(func() error { return writePart(ctx, g, part, owner) }))
	}
	return group.Wait()
}

func writePart(ctx context.Context, g git, files []entry, owner *Owner) error {
	top, err := unix.Open(g.dir, unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return &os.PathError{Op: "open", Path: g.dir, Err: err}
	}
	w := &fileWriter{owner: owner, dirs: []openDir{{"", top}}, buffer: make([]byte, 64<<10)}
	defer w.leave(0)
	var ids strings.Builder
	for _, e := range files {
		if e.isPlain() {
			ids.WriteString(e.ID + "\n")
		}
	}
	blobs, out := io.Pipe()
	var cat errgroup.Group
	cat.Go(func() error {
		return out.CloseWithError(panics.Catch(func() error {
			return g.stream(ctx, strings.NewReader(ids.String()), out, "cat-file", "--batch=%(objectsize)", "--buffer")
		}))
	})
	reader := bufio.NewReaderSize(blobs, 64<<10)
	for i := range files {
		if e := &files[i]; err == nil && e.isPlain() {
			err = w.take(reader, e)
		}
	}
	return errors.Join(err, blobs.Close(), cat.Wait())
}

type fileWriter struct {
	owner  *Owner
	dirs   []openDir // from the top down to the last file's
	buffer []byte
}

type openDir struct {
	prefix string // empty, or ending in a slash
	fd     int
}

// take reads one answer of git cat-file.
func (w *fileWriter) take(blobs *bufio.Reader, e *entry) error {
	size, err := blobs.ReadString('\n')
	if err != nil {
		return err
	}
	if size != strconv.FormatInt(e.Size, 10)+"\n" {
		return fmt.Errorf("the cache lacks the content of %q: run again, which rebuilds it", e.Path)
	}
	content := &io.LimitedReader{R: blobs, N: e.Size}
	// Two names can be one on a file system that ignores case.
	if err := w.write(e, content); err != nil && !errors.Is(err, unix.EEXIST) && !errors.Is(err, unix.ENOTDIR) && !errors.Is(err, unix.ELOOP) {
		return fmt.Errorf("write %q: %w", e.Path, err)
	}
	_, err = blobs.Discard(int(content.N) + len("\n"))
	return err
}

func (w *fileWriter) write(e *entry, content io.Reader) error {
	prefix, base := path.Split(e.Path)
	dir, err := w.enter(prefix)
	if err != nil {
		return err
	}
	mode := uint32(0o666)
	if e.Mode == modeExecutable {
		mode = 0o777
	}
	fd, err := unix.Openat(dir, base, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), base) //nolint:gosec // it is not negative
	_, err = io.CopyBuffer(struct{ io.Writer }{file}, content, w.buffer)
	if err == nil && w.owner != nil {
		err = file.Chown(w.owner.UID, w.owner.GID)
	}
	info, statErr := file.Stat()
	if err = errors.Join(err, statErr, file.Close()); err == nil {
		e.Stamp = stampOf(info)
	}
	return err
}

// enter makes the directory at prefix, and returns its descriptor.
func (w *fileWriter) enter(prefix string) (int, error) {
	for !strings.HasPrefix(prefix, w.dirs[len(w.dirs)-1].prefix) {
		w.leave(len(w.dirs) - 1)
	}
	for {
		parent := w.dirs[len(w.dirs)-1]
		name, _, deeper := strings.Cut(prefix[len(parent.prefix):], "/")
		if !deeper {
			return parent.fd, nil
		}
		if err := unix.Mkdirat(parent.fd, name, 0o777); err != nil && !errors.Is(err, unix.EEXIST) {
			return 0, err
		}
		fd, err := unix.Openat(parent.fd, name, unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err != nil {
			return 0, err
		}
		w.dirs = append(w.dirs, openDir{parent.prefix + name + "/", fd})
	}
}

// leave closes all but the first few directories.
func (w *fileWriter) leave(keep int) {
	for _, dir := range w.dirs[keep:] {
		_ = unix.Close(dir.fd)
	}
	w.dirs = w.dirs[:keep]
}
