package sandbox

import (
	"errors"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path"
	"syscall"

	"github.com/paddock-run/paddock/engine/internal/layout"
	"github.com/paddock-run/paddock/engine/internal/plan"
)

// makeScratch makes /tmp and the home, which may have been filled already, and gives both to the sandbox's user.
func (s *Site) makeScratch() error {
	dirs := s.OnHost()
	if err := errors.Join(os.MkdirAll(dirs.Home, 0o700), os.MkdirAll(dirs.Tmp, 0o700)); err != nil {
		return err
	}
	// Programs check for the sticky bit. The state directory keeps other users out.
	if err := os.Chmod(dirs.Tmp, 0o777|fs.ModeSticky); err != nil || !s.user.foreign {
		return err
	}
	return errors.Join(s.handOver(dirs.Home), s.handOver(dirs.Tmp))
}

// ownFiles are those that paddock writes for a container, by their paths inside.
func ownFiles(p *plan.Sandbox, inside user) map[string]string {
	contents := layout.EtcFiles(inside.uid, inside.gid)
	if p.Options.CACerts != "" {
		contents[layout.CACerts] = p.Options.CACerts
	}
	return contents
}

func (s *Site) writeOwnFiles(inside user) error {
	for target, content := range ownFiles(s.plan, inside) {
		source := s.remains.scratch.Path(path.Base(target))
		// Chmod, since the umask could keep the harness's uid out.
		if err := errors.Join(os.WriteFile(source, []byte(content), 0o600), os.Chmod(source, 0o644)); err != nil {
			return err
		}
	}
	return nil
}

func copyProgram(target, source string) error {
	in, err := os.Open(source)
	if err != nil {
		return err
	}
	defer in.Close()
	// A child forked now would hold the file open for writing, and the kernel would refuse to run it.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	out, err := os.Create(target)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Chmod(0o555), out.Close())
}

// noteContainer lets a later plugin find the container, unless that would take a password.
func (s *Site) noteContainer() error {
	if address, err := url.Parse(s.engine.Endpoint.Host); err == nil {
		if _, has := address.User.Password(); has {
			return nil
		}
	}
	return s.events.Journal.NoteContainer(s.engine.Endpoint)
}
