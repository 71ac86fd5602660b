package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/paddock-run/paddock/internal/fsutil/safefs"
	"github.com/paddock-run/paddock/internal/state/home"
	"github.com/paddock-run/paddock/internal/state/runstore"
)

// makeHome makes the harness's home and /tmp.
func (r *run) makeHome() error {
	private, err := home.Create(r.scratch("home"))
	if err != nil {
		return err
	}
	if r.inputs.ResumeToken != "" {
		if _, err := private.CopyIn(r.journal.SessionFiles(), r.adapter.Spec.Resume.Paths); err != nil {
			return err
		}
		private.Secrets = nil // these files are the harness's, which must not choose what is hidden from the caller
	}
	if err := r.copyLogins(private); err != nil {
		return err
	}
	if err := r.saveFingerprints(); err != nil {
		return err
	}
	for name, content := range r.launch.Files {
		if err := private.Write(name, []byte(content), 0o600); err != nil {
			return err
		}
	}
	if r.mcpConfig != nil {
		if err := private.Write(mcpConfigName, r.mcpConfig, 0o600); err != nil {
			return err
		}
	}
	if err := os.Mkdir(r.scratch("tmp"), 0o700); err != nil {
		return err
	}
	// Programs check for the sticky bit. The state directory keeps other users out.
	if err := os.Chmod(r.scratch("tmp"), 0o777|fs.ModeSticky); err != nil || !r.user.foreign {
		return err
	}
	return errors.Join(r.handOver(r.scratch("home")), r.handOver(r.scratch("tmp")))
}

func (r *run) handOver(dir string) error {
	return filepath.WalkDir(dir, func(name string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(name, r.user.uid, r.user.gid)
	})
}

func (r *run) copyLogins(private *home.Home) error {
	if r.Caller.Home == "" {
		return nil
	}
	if len(r.launch.WriteBack) > 0 {
		// A dead plugin's run may hold the only login that still works.
		r.engine.recoverOnly(func(other *runstore.Run) bool { return len(other.Logins) > 0 })
	}
	found, err := private.CopyIn(r.Caller.Home, r.launch.CredentialPaths)
	if err != nil {
		return err
	}
	for _, secret := range private.Secrets {
		r.hide(secret)
	}
	for _, marked := range r.launch.WriteBack {
		if !slices.ContainsFunc(found, func(copied string) bool { return within(marked.Path, copied) }) {
			continue
		}
		login, err := private.Track(r.Caller.Home, marked.Path, marked.Same)
		if err != nil {
			return err
		}
		if login != nil {
			r.journal.Logins = append(r.journal.Logins, *login)
		}
	}
	r.journal.Logins = append(r.journal.Logins, private.Unmarked(found, r.journal.Logins)...)
	if len(r.journal.Logins) == 0 {
		return nil
	}
	// Saved before looking, so that of two runs that start together at least one sees the other.
	if err := r.journal.Save(); err != nil {
		return err
	}
	r.warnOfSharedLogin()
	return nil
}

func (r *run) warnOfSharedLogin() {
	unfinished, _ := r.engine.store.Unfinished()
	for _, other := range unfinished {
		for _, login := range other.Logins {
			if other.ID != r.journal.ID && !login.Unmarked && slices.ContainsFunc(r.journal.Logins, func(own home.Login) bool { return own.HostFile == login.HostFile }) {
				r.warn("run %s is using the login ~/%s too. Its refresh token works once, so either run may be logged out, and you with it. "+
					"For runs in parallel use an API key, or a separate login for each; or run one at a time", other.ID, login.Name)
				return
			}
		}
	}
}

// leaveHome takes what may outlast the private home, marked logins and session files, and removes the rest.
// It needs only the run's record, so it serves the recovery of a dead plugin's run too.
func leaveHome(r *recorder, keepSession bool) {
	// On a full disk, these make the room.
	for _, spare := range []string{"ballast", "init"} {
		_ = os.Remove(r.journal.Path(scratchDir, spare))
	}
	dir := r.journal.Path(scratchDir, "home")
	err := inRoot(dir, func(used *os.Root) error {
		for _, token := range home.Tokens(used, r.journal.CredentialPaths, r.journal.Logins) {
			r.scrub.Add(token)
		}
		for _, login := range r.journal.Logins {
			if err := login.WriteBack(used); err != nil {
				r.warn("the harness changed ~/%s, and it was not copied back: %v. If the login stops working, log in again", login.Name, err)
			}
		}
		if !keepSession || len(r.journal.SessionPaths) == 0 {
			return nil
		}
		blank := func(data []byte) {
			r.recognise(data)
			r.scrub.Blank(data)
		}
		if err := home.Keep(used, r.journal.SessionPaths, r.journal.CredentialPaths, r.journal.SessionFiles(), blank); err != nil {
			return fmt.Errorf("the session's files were not kept, so a resume will not know of this run: %w", err)
		}
		return nil
	})
	if _, absent := os.Lstat(dir); err != nil && absent == nil {
		r.warn("%v", err)
	}
	_ = os.Rename(dir, dir+".spent") // or a recovery could take half a home for the conversation
	if err := safefs.RemoveAll(r.journal.Path(scratchDir)); err != nil {
		r.warn("the private home could not be removed, and may hold credentials: %v", err)
	}
}
