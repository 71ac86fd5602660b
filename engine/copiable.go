package engine

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/paddock-run/paddock/container"
)

// checkCopiable refuses what of the caller's cannot be copied with the meaning that a mount has.
func (r *run) checkCopiable(ctx context.Context) error {
	mounts := r.mounts
	if r.source.Workdir != "" {
		mounts = append(slices.Clip(mounts), container.Mount{Source: r.source.Workdir, Target: workspacePath})
	}
	for _, mount := range mounts {
		if info, err := os.Stat(mount.Source); err == nil && !mount.ReadOnly && !info.IsDir() {
			return fmt.Errorf("the engine gets copies of this machine's files, and only a directory's changes come back: mount %s ro, or mount its directory", mount.Source)
		}
		if r.user.foreign && r.user.uid != 0 {
			if err := r.user.checkRights(ctx, mount); err != nil {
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
		if mount.Target == workspacePath && info.Name() == ".git" && info.IsDir() {
			return fs.SkipDir // it is masked
		}
		need, what := map[fs.FileMode]fs.FileMode{0: 0o400, fs.ModeDir: 0o500}[info.Mode().Type()], "read"
		if need != 0 && !mount.ReadOnly {
			need, what = need|0o200, "change"
		}
		if int(info.Sys().(*syscall.Stat_t).Uid) == u.uid || u.can(info, need) {
			return nil
		}
		return fmt.Errorf("the harness is uid %d, which may not %s %s, and a copy made by root would let it: chown %[1]d that, or mount a narrower path", u.uid, what, name)
	})
}
