package engine

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"reflect"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/errclass"
	"github.com/paddock-run/paddock/internal/runstore"
	"github.com/paddock-run/paddock/internal/worktree"
)

// planResume takes the files from the parent, and the settings that the request does not give.
// Nothing that widens the sandbox is inherited.
func (p *plan) planResume(e *Engine) (err error) {
	if p.Repo != "" || p.BaseRef != "" || p.Workdir != "" || p.Depth != 0 {
		return errors.New("--resume works on the files of the run that it resumes: leave out --repo, --base-ref, --depth and --workdir")
	}
	if p.parent, err = e.find(p.Resume); err != nil {
		return err
	}
	e.Sweep() // an earlier resume may have died
	if err := e.checkIdle(p.parent); err != nil {
		return err
	}
	workspace, err := worktree.Open(p.parent.WorkspaceDir())
	if err != nil {
		return fmt.Errorf("run %s has no files to go on with (%w): start a new run", p.parent.ID, err)
	}
	if workspace.OnHost != p.onHost() {
		return fmt.Errorf("run %s and its resume must both have --runtime host, or neither", p.parent.ID)
	}
	p.source = workspace.Source
	if p.session, err = p.parent.Session(); err != nil {
		return err
	}
	p.latest = p.session.Latest
	inherited := p.parent.Settings
	p.BaseRef = inherited.BaseRef
	if p.Image == "" && p.BaseImage == "" {
		p.Image, p.BaseImage = inherited.Image, inherited.BaseImage
	}
	config := map[string]string{}
	maps.Copy(config, inherited.Config)
	maps.Copy(config, p.Config)
	p.Config = config
	return nil
}

// checkIdle refuses a workspace that any run is using.
func (e *Engine) checkIdle(stored *runstore.Run) error {
	unfinished, err := e.store.Unfinished()
	for _, other := range unfinished {
		if other.Workspace == stored.Workspace {
			return errclass.Mark(request.ErrActive, fmt.Errorf("run %s is working on the same files: wait for it, or `paddock cancel %[1]s`", other.ID))
		}
	}
	return err
}

// resumeToken is the conversation to continue, or empty for a new one.
func (p *plan) resumeToken() (string, error) {
	if p.parent == nil {
		return "", nil
	}
	switch {
	case p.adapter.ID != p.parent.Adapter:
		return "", fmt.Errorf("run %s was made by %s: resume it with that adapter", p.parent.ID, p.parent.Adapter)
	case !p.adapter.CanResume():
		return "", fmt.Errorf("adapter %s cannot resume: start a new run, or add spec.resume.arg", p.adapter.ID)
	case p.session.Latest != "" && p.session.Latest != p.parent.ID:
		p.notes = append(p.notes, fmt.Sprintf("run %s has been resumed before, so this goes on from where %s ended", p.parent.ID, p.session.Latest))
	}
	if _, err := os.Stat(p.parent.SessionFiles()); p.session.ID == "" || err != nil && len(p.adapter.Spec.Resume.Paths) > 0 {
		p.notes = append(p.notes, "the harness had saved no conversation, so this is a new one on the same files, and it has not seen the first task")
		p.session = runstore.Session{RawBytes: p.session.RawBytes}
	}
	return p.session.ID, nil
}

// settings are what a resume inherits. A value that holds a secret is not stored.
func (p *plan) settings() runstore.Settings {
	config := maps.Clone(p.Config)
	maps.DeleteFunc(config, func(_, value string) bool { return p.secrets.Text(value) != value })
	return runstore.Settings{BaseRef: p.BaseRef, Image: p.askedImage, BaseImage: p.BaseImage, Config: config}
}

// noteSession stores the conversation's id and its running totals as soon as either changes, so that a crash loses neither.
func (r *run) noteSession(h *harness) {
	session := r.session
	session.Latest, session.ID = r.journal.ID, cmp.Or(r.launch.SessionID, session.ID)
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
