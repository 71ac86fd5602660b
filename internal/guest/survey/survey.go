// Package survey finds, from inside a container, the directories that its image makes writable for its users.
package survey

import (
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/moby/sys/mountinfo"

	"github.com/paddock-run/paddock/internal/fsutil"
	"github.com/paddock-run/paddock/internal/link"
)

const (
	// maxGlance keeps the look at an image that is not in the cache to a few milliseconds.
	maxGlance = 2000
	// A directory that is deeper than maxDepth counts as too large.
	maxDepth   = 64
	maxPath    = 256
	entryBytes = 4 << 10
)

// image is a root file system. Its methods take and give paths as seen from inside.
type image struct {
	root     string
	reserved []string // with links resolved
	// barred may not lie in a directory that is found. Each is a mount that the host would not know to be in it.
	barred []string
	linked []string
}

func open(root string, order link.Survey) *image {
	m := &image{root: root, barred: []string{"/etc"}}
	for _, name := range order.Reserved {
		resolved := m.resolve(name)
		if m.reserved = append(m.reserved, resolved); resolved != name {
			m.barred, m.linked = append(m.barred, resolved), append(m.linked, name)
		}
	}
	return m
}

// resolve follows links as an engine does for the target of a mount, which need not exist.
func (m *image) resolve(name string) string {
	joined, err := securejoin.SecureJoin(m.root, name)
	if err != nil {
		return name
	}
	return m.inside(joined)
}

// Resolve maps each of the names that has a link in it to where it leads.
func Resolve(root string, names []string) map[string]string {
	m, linked := &image{root: root}, map[string]string{}
	for _, name := range names {
		if resolved := m.resolve(name); resolved != name {
			linked[name] = resolved
		}
	}
	return linked
}

func (m *image) inside(name string) string {
	return filepath.Join("/", strings.TrimPrefix(name, m.root))
}

// walk visits dir and what lies below it, but for the reserved paths. entry is nil for what cannot be read.
func (m *image) walk(dir string, visit func(name string, entry fs.DirEntry) error) {
	_ = filepath.WalkDir(filepath.Join(m.root, dir), func(name string, entry fs.DirEntry, err error) error {
		switch name = m.inside(name); {
		case err != nil:
			return visit(name, nil)
		case !slices.Contains(m.reserved, name) && !strings.HasPrefix(name, "/.paddock-"):
			return visit(name, entry)
		case entry.IsDir():
			return fs.SkipDir
		}
		return nil
	})
}

// canMount also refuses a name that an engine or a message would garble.
func (m *image) canMount(dir string) bool {
	return !fsutil.Within(dir, m.reserved...) && !slices.ContainsFunc(m.barred, func(name string) bool { return fsutil.Within(name, dir) }) &&
		len(dir) <= maxPath && utf8.ValidString(dir) && !strings.ContainsFunc(dir, func(r rune) bool { return r == ':' || unicode.IsControl(r) })
}

// volumes maps the path of each to its spelling.
func (m *image) volumes(order link.Survey) map[string]string {
	named := slices.Clone(order.Volumes)
	if order.InPod {
		mounts, _ := mountinfo.GetMounts(nil)
		for _, mount := range mounts {
			if mount.FSType != "tmpfs" && !strings.HasPrefix(mount.Mountpoint, "/.paddock-") {
				named = append(named, mount.Mountpoint)
			}
		}
	}
	volumes := map[string]string{}
	for _, name := range named {
		name = filepath.Join("/", name)
		resolved := m.resolve(name)
		if info, err := os.Stat(filepath.Join(m.root, resolved)); (err != nil || info.IsDir()) && m.canMount(name) && m.canMount(resolved) {
			volumes[resolved] = name
		}
	}
	return volumes
}

// IsPlain says that [Run] would find nothing. It works in a container that has paddock's mounts, which hide the image's accounts.
func IsPlain(root string, order link.Survey) bool {
	m := open(root, order)
	plain, left := len(m.linked) == 0 && len(m.volumes(order)) == 0, maxGlance
	m.walk("/", func(name string, entry fs.DirEntry) error {
		if left--; left < 0 || name == "/etc/shadow" { // which every tool that adds a user writes
			plain = false
		} else if stat := statDir(entry); stat != nil && m.canMount(name) && (stat.Uid != 0 || stat.Mode&0o022 != 0) {
			plain = false
		}
		if !plain {
			return fs.SkipAll
		}
		return nil
	})
	return plain
}

// statDir returns nil for anything but a directory.
func statDir(entry fs.DirEntry) *syscall.Stat_t {
	if entry == nil || !entry.IsDir() {
		return nil
	}
	info, err := entry.Info()
	if err != nil {
		return nil
	}
	return info.Sys().(*syscall.Stat_t)
}

// Run surveys the image at root, which is "/" but in tests.
func Run(root string, order link.Survey) link.Findings {
	m := open(root, order)
	found := link.Findings{Linked: m.linked, Passwd: m.readTable("/etc/passwd"), Group: m.readTable("/etc/group")}
	users, volumes := findUsers(found.Passwd, found.Group, order.User), m.volumes(order)
	var writable []string
	m.walk("/", func(name string, entry fs.DirEntry) error {
		switch stat := statDir(entry); {
		case stat == nil:
			return nil
		case volumes[name] != "":
		case users.canWrite(fs.FileMode(stat.Mode), stat.Uid, stat.Gid) && m.canMount(name):
			writable = append(writable, name)
		default:
			return nil
		}
		return fs.SkipDir
	})
	all := slices.Concat(slices.Sorted(maps.Keys(volumes)), writable)
	found.More = max(0, len(all)-link.MaxImageDirs)
	for _, name := range all[:len(all)-found.More] {
		dir := m.measure(name, volumes)
		if dir.Target = name; volumes[name] != "" {
			dir.Target = volumes[name]
		}
		found.Dirs = append(found.Dirs, dir)
	}
	return found
}

// measure leaves out the volumes that lie in the directory.
func (m *image) measure(top string, volumes map[string]string) link.ImageDir {
	dir := link.ImageDir{Path: top, Mode: 0o755}
	info, err := os.Stat(filepath.Join(m.root, top))
	if err != nil {
		return dir // a volume need not exist
	}
	owner := info.Sys().(*syscall.Stat_t)
	dir.Mode, dir.UID, dir.GID = uint32(info.Mode()), int(owner.Uid), int(owner.Gid)
	m.walk(top, func(name string, entry fs.DirEntry) error {
		switch {
		case entry == nil:
			dir.Private = true
			return nil
		case name == top:
			return nil
		case volumes[name] != "":
			return fs.SkipDir
		}
		size := int64(entryBytes)
		if info, err := entry.Info(); err != nil {
			dir.Private, size = true, 0
		} else if info.Mode().IsRegular() {
			dir.Private, size = dir.Private || info.Mode()&0o004 == 0, max(size, info.Size())
		}
		if size > math.MaxInt64-dir.Bytes || strings.Count(name[len(top):], "/") > maxDepth {
			dir.Bytes = math.MaxInt64
			return fs.SkipAll
		}
		dir.Bytes += size
		return nil
	})
	return dir
}
