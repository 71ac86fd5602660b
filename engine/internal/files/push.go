package files

import (
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/engine/internal/layout"
	"github.com/paddock-run/paddock/internal/errs/panics"
	"github.com/paddock-run/paddock/internal/link"
	"github.com/paddock-run/paddock/internal/link/mirror"
)

func (m *mirrored) pushAll(mounts []container.Mount, owner *mirror.Owner) error {
	run := m.Events.Journal
	var pushes errgroup.Group
	pushes.SetLimit(4)
	for _, mount := range mounts {
		if mount.ReadOnly {
			continue
		}
		skip := mountedBelow(mount.Target, mounts)
		t := &tree{target: mount.Target, mirror: mirror.Open(mount.Source, partName(run.ID), skip)}
		// Only the run's own directories are relabelled. Others may write the rest meanwhile.
		t.caseless, t.mirror.Shared, t.mirror.Owner = t.mirror.IgnoresCase(), !mount.Relabel, owner
		switch mount.Target {
		case layout.Home: // whose caches are large, and are not kept. The last name matches nothing, where no name would mean all.
			m.home, t.only = t, slices.Concat(m.loginPaths(), run.SessionPaths, []string{partName(run.ID)})
		case layout.Tmp:
			t.only = []string{layout.BlockedName}
		}
		m.trees = append(m.trees, t)
		pushes.Go(panics.Guard(func() error { return m.push(t, skip) }))
	}
	return pushes.Wait()
}

// mountedBelow lists, relative to target, the mounts that lie in it.
func mountedBelow(target string, mounts []container.Mount) (names []string) {
	for _, mount := range mounts {
		if name, ok := strings.CutPrefix(path.Clean(mount.Target), target+"/"); ok {
			names = append(names, name)
		}
	}
	return names
}

func (m *mirrored) loginPaths() []string {
	names := slices.Clone(m.Events.Journal.CredentialPaths)
	for _, login := range m.Events.Journal.Logins {
		names = append(names, login.Name)
	}
	return names
}

func (m *mirrored) push(tree *tree, skip []string) error {
	stream, err := m.link.Open(link.Header{Kind: link.KindPush})
	if err != nil {
		return err
	}
	defer stream.Close()
	order := link.Push{Dir: tree.target, Part: partName(m.Events.Journal.ID)}
	for _, name := range skip {
		order.Skip = append(order.Skip, []byte(name))
	}
	if err := stream.Send(order); err != nil {
		return err
	}
	sent, sendErr := tree.mirror.Send(stream, mirror.SendOptions{})
	_ = stream.CloseWrite()
	var answer link.Verdict
	err = stream.Receive(&answer)
	// Whichever end failed first made the other fail too.
	if answer.Problem != "" && (sendErr == nil || answer.Problem != io.ErrUnexpectedEOF.Error()) {
		sendErr = errors.New(answer.Problem)
	}
	if err := errors.Join(sendErr, err); err != nil {
		return fmt.Errorf("%s could not be copied to the sandbox: %w", tree.target, err)
	}
	if tree.mirror.Shared {
		sent.Confirm() // to tell later what others have changed
	}
	if sent.Missed.Count > 0 {
		m.Events.Warn("the sandbox's %s lacks what could not be read: %s", tree.target, sent.Missed)
	}
	return nil
}
