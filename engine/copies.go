package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/errs/panics"
	"github.com/paddock-run/paddock/internal/link"
	"github.com/paddock-run/paddock/internal/link/mirror"
)

// The values of a request's Files.
const (
	filesShared = "shared"
	filesCopied = "copied"
)

// copies are the writable directories of a sandbox that does not share this machine's files. Its changes are
// written to the directories that would have been mounted, so the rest of a run reads them as it always does.
type copies struct {
	trees []*copiedTree // the small and precious ones first
	home  *copiedTree

	stopPulling context.CancelFunc
	puller      sync.WaitGroup
	// room ends, with the reason, when this machine has none for more changes.
	room    context.Context
	endRoom context.CancelCauseFunc

	watch   *link.Stream
	watcher sync.WaitGroup
	overrun error // the watch's verdict

	failure *outcome // why the last changes did not all come back
}

type copiedTree struct {
	target   string
	only     []string // all of it comes back if this is empty
	caseless bool

	mu     sync.Mutex
	mirror *mirror.Tree
	missed mirror.Missed
}

func (p *plan) checkFiles() error {
	switch {
	case p.Files != "" && p.Files != filesShared && p.Files != filesCopied:
		return fmt.Errorf("--files is %q: use shared or copied, or leave it out", p.Files)
	case p.Files == filesShared && p.onCluster():
		return errors.New("a pod cannot share this machine's files: leave out --files shared")
	}
	return nil
}

// wantsCopies decides between mounts and copies, before the engine has been tried.
func (r *run) wantsCopies(engine container.Info) (bool, error) {
	leaks := !r.workspace.CanMask()
	if leaks && r.Files == filesShared {
		const risk = "--workdir ignores case, so with --files shared the harness can write your .git as .GIT"
		if !r.AllowUnsafeMounts {
			return false, errors.New(risk + ": leave out --files shared, or accept that with --allow-unsafe-mounts")
		}
		r.warn("--allow-unsafe-mounts: %s", risk)
	}
	return r.Files == filesCopied || r.Files == "" && (engine.Remote || leaks), nil
}

// partName is that of a file on its way in.
func partName(runID string) string { return ".paddock-" + runID }

// sendFiles comes after the sandbox has passed its checks, since the home may hold a login.
func (r *run) sendFiles(ctx context.Context, mounts []container.Mount) error {
	r.emit(event.FromPaddock, &event.Progress{Phase: "sandbox", Detail: "copying the files"})
	defer context.AfterFunc(ctx, func() { r.link.Abort(link.ErrClosed) })()
	c := &copies{}
	var sources []string
	var pushes errgroup.Group
	pushes.SetLimit(4)
	for _, mount := range mounts {
		if mount.ReadOnly {
			continue
		}
		skip := mountedBelow(mount.Target, mounts)
		tree := &copiedTree{target: mount.Target, mirror: mirror.Open(mount.Source, partName(r.journal.ID), skip)}
		tree.caseless = tree.mirror.IgnoresCase()
		tree.mirror.Shared = mount.Source == r.source.Workdir || slices.Contains(r.mounts, mount)
		if r.user.foreign {
			tree.mirror.Owner = &mirror.Owner{UID: r.user.uid, GID: r.user.gid}
		}
		switch mount.Target {
		case homePath: // whose caches are large, and are not kept. The last name matches nothing, where no name would mean all.
			c.home, tree.only = tree, slices.Concat(r.loginPaths(), r.journal.SessionPaths, []string{partName(r.journal.ID)})
		case tmpPath:
			tree.only = []string{blockedName}
		}
		c.trees, sources = append(c.trees, tree), append(sources, mount.Source)
		pushes.Go(panics.Guard(func() error { return r.push(tree, skip) }))
	}
	if err := pushes.Wait(); err != nil && r.link.Err() != nil {
		return r.explainLoss(err)
	} else if err != nil {
		return failed(event.ReasonWorkspace, err)
	}
	r.copies = c
	return r.keepInStep(sources)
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

func (r *run) loginPaths() []string {
	names := slices.Clone(r.journal.CredentialPaths)
	for _, login := range r.journal.Logins {
		names = append(names, login.Name)
	}
	return names
}

func (r *run) push(tree *copiedTree, skip []string) error {
	stream, err := r.link.Open(link.Header{Kind: link.KindPush})
	if err != nil {
		return err
	}
	defer stream.Close()
	order := link.Push{Dir: tree.target, Part: partName(r.journal.ID)}
	for _, name := range skip {
		order.Skip = append(order.Skip, []byte(name))
	}
	if err := stream.Send(order); err != nil {
		return err
	}
	sent, sendErr := tree.mirror.Send(stream, mirror.SendOptions{})
	_ = stream.CloseWrite()
	var verdict link.Verdict
	err = stream.Receive(&verdict)
	// Whichever end failed first made the other fail too.
	if verdict.Problem != "" && (sendErr == nil || verdict.Problem != io.ErrUnexpectedEOF.Error()) {
		sendErr = errors.New(verdict.Problem)
	}
	if err := errors.Join(sendErr, err); err != nil {
		return fmt.Errorf("%s could not be copied to the sandbox: %w", tree.target, err)
	}
	if tree.mirror.Shared {
		sent.Confirm() // to tell later what others have changed
	}
	if sent.Missed.Count > 0 {
		r.warn("the sandbox's %s lacks what could not be read: %s", tree.target, sent.Missed)
	}
	return nil
}
