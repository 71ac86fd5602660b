package stage

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/moby/sys/mountinfo"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/internal/fsutil"
	"github.com/paddock-run/paddock/internal/fsutil/safefs"
)

// What all the read-only mounts of a sandbox may hold between them.
const (
	maxBytes   = 4 << 30
	maxEntries = 500_000
)

// part is one mount, and what the tar has of it.
type part struct {
	container.Mount
	index   int
	info    fs.FileInfo
	isDir   bool
	points  map[string]*part // the mounts that lie directly in this one, by their names in it
	entries []tar.Header     // named as in the mount, which is itself "."
}

func now() time.Time { return time.Now().Truncate(time.Second) }

func list(mounts []container.Mount) ([]*part, error) {
	parts := make([]*part, len(mounts))
	for i, mount := range mounts {
		mount.Target = path.Clean(mount.Target)
		parts[i] = &part{Mount: mount, index: i, points: map[string]*part{}}
		if err := parts[i].checkSource(); err != nil {
			return nil, err
		}
	}
	for _, inner := range parts {
		var outer *part
		for _, other := range parts {
			if fsutil.Below(inner.Target, other.Target) && (outer == nil || len(other.Target) > len(outer.Target)) {
				outer = other
			}
		}
		if outer != nil {
			outer.points[inner.Target[len(outer.Target)+1:]] = inner
		}
	}
	walker := &safefs.Walker{Entries: maxEntries, Bytes: maxBytes}
	for _, p := range parts {
		if err := p.listSource(walker); err != nil {
			return nil, err
		}
		if err := p.listPoints(); err != nil {
			return nil, err
		}
	}
	return parts, nil
}

func (p *part) checkSource() (err error) {
	if p.info, err = os.Stat(p.Source); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("mount source %q does not exist: create it, or leave the mount out", p.Source)
	} else if err != nil {
		return p.unreadable(".", err)
	}
	switch p.isDir = p.info.IsDir(); {
	case p.isDir:
	case !p.info.Mode().IsRegular():
		return fmt.Errorf("mount source %q is a socket, a FIFO or a device, which cannot be copied to the engine: "+
			"leave the mount out, or use an engine that shares this machine's files", p.Source)
	case !p.ReadOnly:
		return fmt.Errorf("mount source %q is a file, which cannot be writable when files are copied to the engine: "+
			"mount its directory, or mount it read-only", p.Source)
	}
	return nil
}

func (p *part) listSource(walker *safefs.Walker) error {
	walker.Skip = func(name string) bool { return p.points[name] != nil }
	walker.Exceeded = fmt.Errorf("with %q, the read-only mounts and inputs have more than %d GiB or %d files to copy to the engine: "+
		"mount less, or put the files in the image", p.Source, maxBytes>>30, maxEntries)
	if !p.ReadOnly || !p.isDir {
		p.add(".", p.info, "")
		return walker.Count(p.info)
	}
	root, err := os.OpenRoot(p.Source)
	if err != nil {
		return p.unreadable(".", err)
	}
	defer root.Close()
	err = walker.Walk(context.Background(), root, ".", func(found safefs.Entry) error {
		p.add(found.Path, found, found.Link)
		if !found.IsDir() || found.Path == "." {
			return nil
		}
		// A read-only bind mount leaves out the file systems below its source, and so does its copy.
		if mounted, _ := mountinfo.Mounted(p.hostPath(found.Path)); mounted { // the walk reports one that cannot be read
			return fs.SkipDir
		}
		return nil
	})
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return p.unreadable(failed.Path, err)
	}
	return err
}

// add drops setuid and setgid, and lets the owner in. It leaves out sockets, FIFOs and devices.
func (p *part) add(name string, info fs.FileInfo, link string) {
	header := tar.Header{Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime().Truncate(time.Second)}
	switch info.Mode().Type() {
	case 0:
		header.Typeflag, header.Size, header.Mode = tar.TypeReg, info.Size(), header.Mode|0o400
	case fs.ModeDir:
		header.Typeflag, header.Mode = tar.TypeDir, header.Mode|0o700
		if info.Mode()&fs.ModeSticky != 0 {
			header.Mode |= 0o1000
		}
	case fs.ModeSymlink:
		header.Typeflag, header.Linkname, header.Mode = tar.TypeSymlink, link, 0o777
	default:
		return
	}
	p.entries = append(p.entries, header)
}

// listPoints adds an empty file or directory for each mount in this one. The engine would make them as root.
func (p *part) listPoints() error {
	if len(p.points) == 0 {
		return nil
	}
	kinds := make(map[string]byte, len(p.entries))
	for _, e := range p.entries {
		kinds[e.Name] = e.Typeflag
	}
	for _, point := range slices.Sorted(maps.Keys(p.points)) {
		inner, name := p.points[point], "."
		for component := range strings.SplitSeq(point, "/") {
			if kinds[name] != tar.TypeDir {
				return fmt.Errorf("nothing can be mounted at %s: %q is a file or a symbolic link; choose another path", inner.Target, p.hostPath(name))
			}
			name = path.Join(name, component)
			if _, present := kinds[name]; present {
				continue
			}
			header := tar.Header{Name: name, Typeflag: tar.TypeDir, Mode: 0o755, ModTime: now()}
			if name == point && !inner.isDir {
				header.Typeflag, header.Mode = tar.TypeReg, 0o644
			}
			kinds[name] = header.Typeflag
			p.entries = append(p.entries, header)
		}
	}
	return nil
}

func (p *part) hostPath(name string) string { return filepath.Join(p.Source, name) }

func (p *part) unreadable(name string, err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	return fmt.Errorf("cannot copy %q to the engine: %w; make it readable, or mount a directory without it", p.hostPath(name), err)
}
