package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/git/worktree"
	"github.com/paddock-run/paddock/internal/state/runstore"
)

// planResume takes the files from the parent, and the settings that the request does not give.
// Nothing that widens the sandbox is inherited.
func (p *plan) planResume(ctx context.Context, e *Engine) (err error) {
	if p.Repo != "" || p.BaseRef != "" || p.Workdir != "" || p.Depth != 0 {
		return errors.New("--resume works on the files of the run that it resumes: leave out --repo, --base-ref, --depth and --workdir")
	}
	if p.parent, err = e.find(p.Resume); err != nil {
		return err
	}
	e.recoverOnly(func(other *runstore.Run) bool { return other.Workspace == p.parent.Workspace }) // an earlier resume may have died
	if err := e.checkResumable(p.parent); err != nil {
		return err
	}
	if p.session, err = p.parent.Session(); err != nil {
		return err
	}
	p.planned, p.reopens = p.session, true
	if err := p.planPending(ctx); err != nil {
		return err
	}
	if p.reopens {
		if err := p.checkParentsWorkspace(); err != nil {
			return err
		}
	}
	inherited := p.parent.Settings
	p.BaseRef = inherited.BaseRef
	if p.Image == "" && p.BaseImage == "" {
		p.Image, p.BaseImage = inherited.Image, inherited.BaseImage
	}
	for _, key := range inherited.Withheld {
		// With its default instead, a key meant for a gateway could go to the provider.
		if _, given := p.Config[key]; !given {
			return fmt.Errorf("the %s of run %s held a secret, so it was not stored: give --config %[1]s=VALUE again", key, p.parent.ID)
		}
	}
	config := map[string]string{}
	maps.Copy(config, inherited.Config)
	maps.Copy(config, p.Config)
	p.Config = config
	return nil
}

func (p *plan) checkParentsWorkspace() error {
	workspace, err := worktree.Open(p.parent.WorkspaceDir())
	if err != nil {
		return fmt.Errorf("run %s has no files to go on with (%w): start a new run", p.parent.ID, err)
	}
	if workspace.OnHost != p.onHost() {
		return fmt.Errorf("run %s and its resume must both have --runtime host, or neither", p.parent.ID)
	}
	if err := checkDotGits(workspace); err != nil {
		return fmt.Errorf("run %s cannot be resumed: %w", p.parent.ID, err)
	}
	if err := workspace.Check(); err != nil {
		return fmt.Errorf("a resume of run %s could give no diff (%w): start a new run", p.parent.ID, err)
	}
	p.source = workspace.Source
	return nil
}

// checkDotGits refuses a workdir whose repositories the user has changed since the last run.
// A new one would not be masked, and would then be moved away as the harness's.
func checkDotGits(workspace *worktree.Workspace) error {
	top := workspace.Source.Workdir
	if top == "" {
		return nil
	}
	if _, err := os.Stat(top); err != nil {
		return fmt.Errorf("its --workdir is gone (%w): start a new run", err)
	}
	changed := func(name, how string) error {
		return fmt.Errorf("%q %s since it ended: put that back as it was, or start a new run with --workdir", filepath.Join(top, name), how)
	}
	masked := map[string]bool{}
	for _, known := range workspace.DotGits {
		info, err := os.Lstat(filepath.Join(top, known.Path))
		if err != nil {
			return changed(known.Path, "has gone")
		}
		if info.IsDir() != known.IsDir || known.Path != ".git" && info.Sys().(*syscall.Stat_t).Ino != known.Inode {
			return changed(known.Path, "has been replaced")
		}
		masked[known.Path] = true
	}
	return filepath.WalkDir(top, func(name string, entry fs.DirEntry, err error) error {
		name, _ = filepath.Rel(top, name)
		switch {
		case err != nil || !strings.EqualFold(entry.Name(), ".git"):
			return nil //nolint:nilerr // what cannot be searched is not moved away either
		case !masked[name]:
			return changed(name, "has been made")
		case entry.IsDir():
			return fs.SkipDir
		}
		return nil
	})
}

// recoverOnly finishes those runs of dead plugins that matter to the caller, who should not wait for the diffs of the others.
func (e *Engine) recoverOnly(matters func(*runstore.Run) bool) {
	unfinished, _ := e.store.Unfinished()
	for _, stored := range unfinished {
		if stored.Damage != nil || matters(stored) {
			_ = e.recoverRun(stored) // it stays active, and is tried again
		}
	}
}

// resumeToken is the conversation to continue, or empty for a new one.
func (p *plan) resumeToken() (string, error) {
	if p.parent == nil {
		return "", nil
	}
	switch {
	case p.adapter.ID != p.parent.Adapter:
		return "", fmt.Errorf("run %s was made by %s: resume it with that adapter", p.parent.ID, p.parent.Adapter)
	case !p.reopens: // so there is no conversation either
		p.session = runstore.Session{}
		return "", nil
	case !p.adapter.CanResume():
		return "", fmt.Errorf("adapter %s cannot resume: start a new run, or add spec.resume.arg", p.adapter.ID)
	case p.session.LatestCreated.After(p.parent.Created):
		p.notes = append(p.notes, fmt.Sprintf("run %s has been resumed before, so this goes on from where %s ended", p.parent.ID, p.session.Latest))
	}
	if _, err := os.Stat(p.parent.SessionFiles()); p.session.ID == "" || err != nil && len(p.adapter.Spec.Resume.Paths) > 0 {
		if !p.hasParentsTask || p.parent.Parent != "" {
			p.notes = append(p.notes, "the harness had saved no conversation, so this is a new one on the same files, and it has not seen the first task")
		}
		p.session = runstore.Session{RawBytes: p.session.RawBytes}
	}
	return p.session.ID, nil
}

// settings are what a resume inherits. A value that holds a secret is not stored.
func (p *plan) settings() runstore.Settings {
	settings := runstore.Settings{BaseRef: p.BaseRef, Image: p.askedImage, BaseImage: p.BaseImage, Config: maps.Clone(p.Config)}
	for _, key := range slices.Sorted(maps.Keys(p.Config)) {
		if value := p.Config[key]; p.secrets.Text(value) != value {
			delete(settings.Config, key)
			settings.Withheld = append(settings.Withheld, key)
		}
	}
	return settings
}

// noteSession stores the conversation's id and its running totals as soon as either changes, so that a crash loses neither.
func (r *run) noteSession(h *harness) {
	session := r.session
	session.Latest, session.LatestCreated = r.journal.ID, r.journal.Created
	session.ID = cmp.Or(r.launch.SessionID, session.ID)
	if h != nil {
		session.ID, session.Carry = cmp.Or(h.SessionID(), session.ID), h.Carry()
	}
	if reflect.DeepEqual(session, r.session) || r.secrets.Text(session.ID) != session.ID {
		return
	}
	r.session = session
	if err := r.journal.SaveSession(session); err != nil {
		r.stop(failed(event.ReasonDisk, fmt.Errorf("the session could not be stored: %w", err)))
	}
}
