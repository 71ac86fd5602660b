package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/engine/internal/layout"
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

// wantsCopies decides between mounts and copies, before the engine has been tried.
func (s *Site) wantsCopies() (bool, error) {
	if s.plan.Options.Files == plan.FilesCopied {
		return true, nil
	}
	leaks := !s.remains.workspace.CanMask()
	if leaks && s.plan.Options.Files == plan.FilesShared {
		const risk = "--workdir ignores case, so with --files shared the harness can write your .git as .GIT"
		if !s.plan.Options.AllowUnsafeMounts {
			return false, errors.New(risk + ": leave out --files shared, or accept that with --allow-unsafe-mounts")
		}
		s.events.Warn("--allow-unsafe-mounts: %s", risk)
	}
	return s.plan.Options.Files == "" && (s.engine.Info().Remote || leaks), nil
}

// checkCopiable refuses what of the caller's cannot be copied with the meaning that a mount has.
func (s *Site) checkCopiable(ctx context.Context) error {
	mounts := s.plan.Mounts
	if s.plan.Source.Workdir != "" {
		mounts = append(slices.Clip(mounts), container.Mount{Source: s.plan.Source.Workdir, Target: layout.Workspace})
	}
	for _, mount := range mounts {
		if info, err := os.Stat(mount.Source); err == nil && !mount.ReadOnly && !info.IsDir() {
			return fmt.Errorf("the engine gets copies of this machine's files, and only a directory's changes come back: mount %s ro, or mount its directory", mount.Source)
		}
		if s.user.foreign && s.user.uid != 0 {
			if err := s.user.checkRights(ctx, mount); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkRights keeps root, who makes the copy and writes the changes, from lending the harness its own rights.
func (u user) checkRights(ctx context.Context, mount container.Mount) error {
	return filepath.Walk(mount.Source, func(name string, info fs.FileInfo, err error) error {
		if err != nil || ctx.Err() != nil {
			return ctx.Err() // what root cannot read is not copied
		}
		if mount.Target == layout.Workspace && info.Name() == ".git" && info.IsDir() {
			return fs.SkipDir // it is masked
		}
		need, what := fs.FileMode(0o400), "read"
		if info.IsDir() {
			need = 0o500
		} else if !info.Mode().IsRegular() {
			return nil
		}
		if !mount.ReadOnly {
			need, what = need|0o200, "change"
		}
		if int(info.Sys().(*syscall.Stat_t).Uid) == u.uid || u.can(info, need) {
			return nil
		}
		return fmt.Errorf("the harness is uid %d, which may not %s %s, and a copy made by root would let it: chown %[1]d that, or mount a narrower path", u.uid, what, name)
	})
}
