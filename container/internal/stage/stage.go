// Package stage packs the mounts of a spec into one tar, for an engine that is given no path of this machine.
//
// The tar has only directories, regular files and symbolic links. A parent comes before its children, no
// name comes twice, and none leads through a link. All but [Top] belongs to the spec's UID and GID.
package stage

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strconv"
	"syscall"

	"github.com/paddock-run/paddock/container"
)

// Top holds all the rest. It is root's alone, so a sandbox that sees the whole stage can read none of it.
const Top = "mounts"

// Path is where spec.Mounts[i] lies in the tar.
func Path(i int) string { return Top + "/" + strconv.Itoa(i) }

// Write writes the tar. A read-only mount is a copy of its source, less what other mounts cover. A writable
// one is an empty directory, but for the mount points in it. Limits are checked before the first byte.
func Write(w io.Writer, spec container.Spec) error {
	parts, err := list(spec.Mounts)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(w, 256<<10)
	archive := tar.NewWriter(buffered)
	if err := archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: Top, Mode: 0o700, ModTime: now()}); err != nil {
		return err
	}
	for _, part := range parts {
		if err := part.write(archive, spec.UID, spec.GID); err != nil {
			return err
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}

func (p *part) write(archive *tar.Writer, uid, gid int) error {
	open := func(_ string, flag int, perm fs.FileMode) (*os.File, error) { return os.OpenFile(p.Source, flag, perm) }
	if p.ReadOnly && p.isDir {
		// A link that has replaced a file since the listing cannot lead out of a root.
		root, err := os.OpenRoot(p.Source)
		if err != nil {
			return p.unreadable(".", err)
		}
		defer root.Close()
		open = root.OpenFile
	}
	for _, e := range p.entries {
		header := e
		header.Name, header.Uid, header.Gid = path.Join(Path(p.index), e.Name), uid, gid
		if err := archive.WriteHeader(&header); err != nil {
			return err
		}
		if header.Size == 0 {
			continue
		}
		file, err := open(e.Name, os.O_RDONLY|syscall.O_NONBLOCK, 0) // which does not wait on a FIFO that has replaced a file
		if err != nil {
			return p.unreadable(e.Name, err)
		}
		err = p.copyFile(archive, file, e)
		if err = errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// copyFile sends as much as the file had when it was listed.
func (p *part) copyFile(to io.Writer, file *os.File, e tar.Header) error {
	_, err := io.CopyN(to, file, e.Size)
	if failed, ok := errors.AsType[*os.PathError](err); ok && failed.Path == file.Name() {
		return p.unreadable(e.Name, err)
	}
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("%q changed while it was being copied to the engine: run again", p.hostPath(e.Name))
	}
	return err
}
