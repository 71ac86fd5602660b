package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"syscall"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/errs/panics"
	"github.com/paddock-run/paddock/internal/link"
)

const hostWarning = "--runtime host: there is no container. The harness has your files and your network, with no limits"

// checkHost refuses what only a container could honour.
func (p *plan) checkHost() error {
	for _, setting := range []struct {
		name  string
		given bool
	}{
		{"--image", p.Image != ""},
		{"--base-image", p.BaseImage != ""},
		{"--oci-runtime", p.OCIRuntime != ""},
		{"--mount", len(p.Mounts) > 0},
		{"--allow", len(p.Allow) > 0},
		{"--add-host", len(p.AddHosts) > 0},
		{"--forward", len(p.Forwards) > 0},
		{"--ca-file", p.CACerts != ""},
		{"--ask", p.Ask},
		{"the adapter's sandbox.mounts", len(p.adapter.Spec.Sandbox.Mounts) > 0},
	} {
		if setting.given {
			return fmt.Errorf("%s needs a container: leave it out, or leave out --runtime host", setting.name)
		}
	}
	return nil
}

// startOnHost runs init as a plain child, so that the rest of a run is the same as in a container.
func (r *run) startOnHost(ctx context.Context) (err error) {
	r.warn(hostWarning)
	if r.box, err = startHostInit(r.engine.config.HostInit); err != nil {
		return err
	}
	_, err = r.openLink(ctx, link.Prepare{Writable: []string{r.workspace.Root()}})
	return err
}

func (r *run) hostEnvironment() map[string]string {
	env := map[string]string{"PATH": defaultPath}
	for _, name := range request.HostVariables() {
		if value, ok := r.Caller.Variables[name]; ok {
			env[name] = value
		}
	}
	maps.Copy(env, map[string]string{"HOME": r.scratch("home"), "TMPDIR": r.scratch("tmp"), "PWD": r.workspace.Root()})
	return env
}

// hostInit is a [container.Container] that contains nothing.
type hostInit struct {
	cmd    *exec.Cmd
	socket *os.File
	stderr tail
	exited chan struct{}
}

func startHostInit(argv []string) (*hostInit, error) {
	syscall.ForkLock.RLock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(pair[0])
		syscall.CloseOnExec(pair[1])
		err = syscall.SetNonblock(pair[0], true)
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, err
	}
	h := &hostInit{cmd: exec.Command(argv[0], argv[1:]...), socket: os.NewFile(uintptr(pair[0]), "link"), exited: make(chan struct{})}
	theirs := os.NewFile(uintptr(pair[1]), "link")
	defer theirs.Close()
	h.cmd.Stdin, h.cmd.Stdout, h.cmd.Stderr, h.cmd.Env = theirs, theirs, &h.stderr, []string{}
	if err := h.cmd.Start(); err != nil {
		return nil, errors.Join(err, h.socket.Close())
	}
	go panics.Handle(func() {
		defer close(h.exited)
		_ = h.cmd.Wait()
	}, nil)()
	return h, nil
}

func (h *hostInit) Stream() io.ReadWriteCloser { return h.socket }

func (h *hostInit) Wait(ctx context.Context) (container.Exit, error) {
	select {
	case <-ctx.Done():
		return container.Exit{}, context.Cause(ctx)
	case <-h.exited:
		return container.Exit{Code: h.cmd.ProcessState.ExitCode(), Stderr: h.stderr.String()}, nil
	}
}

// Remove lets init end by itself first, since only it can end what it started.
func (h *hostInit) Remove(ctx context.Context) error {
	_ = h.socket.Close()
	if _, err := h.Wait(ctx); err != nil {
		return errors.Join(err, h.cmd.Process.Kill())
	}
	return nil
}
