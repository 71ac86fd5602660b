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

// wantsCopies decides between mounts and copies, before the engine has been tried.
func (s *Site) wantsCopies() (bool, error) {
	leaks := !s.remains.workspace.CanMask()
	if leaks && s.plan.Options.Files == plan.FilesShared {
		const risk = "--workdir ignores case, so with --files shared the harness can write your .git as .GIT"
		if !s.plan.Options.AllowUnsafeMounts {
			return false, errors.New(risk + ": leave out --files shared, or accept that with --allow-unsafe-mounts")
		}
		s.events.Warn("--allow-unsafe-mounts: %s", risk)
	}
	return s.plan.Options.Files == plan.FilesCopied || s.plan.Options.Files == "" && (s.engine.Info().Remote || leaks), nil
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
