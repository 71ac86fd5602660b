package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/engine/internal/plan"
)

// unprivilegedID is who a sandbox's programs run as when root calls. Debian reserves this range and gives it to no one.
const unprivilegedID = 65532

// user is who a sandbox's programs run as.
type user struct {
	uid, gid int
	// foreign says that this is not the caller, so the run's directories must be handed over.
	foreign bool
}

// chooseUser is the caller, so that the files are theirs, unless the caller is root.
func chooseUser(p *plan.Sandbox) user {
	if os.Getuid() != 0 || p.OnHost {
		return user{uid: os.Getuid(), gid: os.Getgid()}
	}
	if info, err := os.Stat(p.Source.Workdir); err == nil {
		owner := info.Sys().(*syscall.Stat_t)
		return user{uid: int(owner.Uid), gid: int(owner.Gid), foreign: true}
	}
	return user{uid: unprivilegedID, gid: unprivilegedID, foreign: true}
}

// inside is the user as a container sees it. Rootless Docker maps the caller to root and has no keep-id.
func (u user) inside(engine container.Info) user {
	if engine.Rootless && engine.Name == "docker" {
		return user{}
	}
	return u
}

// can goes by the mode alone, and knows nothing of ACLs. rights are in the place of the owner's, as in 0o200.
func (u user) can(info fs.FileInfo, rights fs.FileMode) bool {
	switch owner := info.Sys().(*syscall.Stat_t); {
	case int(owner.Uid) == u.uid:
	case int(owner.Gid) == u.gid:
		rights >>= 3
	default:
		rights >>= 6
	}
	return info.Mode()&rights == rights
}

func (s *Site) handOver(dir string) error {
	return filepath.WalkDir(dir, func(name string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(name, s.user.uid, s.user.gid)
	})
}

// warnOfUnwritable is for mounts that are shared. A copy is the harness's own.
func (s *Site) warnOfUnwritable() {
	for _, mount := range s.plan.Mounts {
		if info, err := os.Stat(mount.Source); err == nil && !mount.ReadOnly && s.user.foreign && !s.user.can(info, 0o200) {
			s.events.Warn("the harness is uid %d and may be unable to write %s: chown %[1]d %[3]s", s.user.uid, mount.Target, mount.Source)
		}
	}
}
