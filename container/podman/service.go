package podman

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/container/internal/reach"
	"github.com/paddock-run/paddock/internal/errs/panics"
)

const (
	serviceStartTime = time.Minute
	serviceStopTime  = 5 * time.Second
	// longestTempDir leaves room for our names in a socket's address, which holds about 100 bytes.
	longestTempDir = 60
)

// lifeline runs "$@" until stdin ends, which it does however this process dies, and then
// removes the directory $0, which has its log. Podman's idle timer could instead fire under a suspended host.
const lifeline = `exec 3<&0 2>"$0/log"
(trap '' TERM; read -r _ <&3; kill -TERM 0; rm -rf -- "$0") &
exec "$@" 3<&- </dev/null`

// service is a `podman system service` of our own.
type service struct {
	socket string
	stop   func() error // safe to call twice
}

func startService(ctx context.Context, binary string) (*service, error) {
	unavailable := func(err error) error {
		return fmt.Errorf("%w: start a service from %q: %w; install Podman, and see that `podman info` works", container.ErrUnavailable, binary, err)
	}
	program, err := exec.LookPath(binary)
	if err == nil {
		program, err = filepath.Abs(program)
	}
	if err != nil {
		return nil, unavailable(err)
	}
	parent := os.TempDir()
	if len(parent) > longestTempDir || !filepath.IsAbs(parent) {
		parent = "/tmp"
	}
	dir, err := os.MkdirTemp(parent, "paddock-podman-")
	if err != nil {
		return nil, unavailable(err)
	}
	socket := filepath.Join(dir, "api.sock")
	cmd := serviceCommand(program, dir, socket)
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(unavailable(err), os.RemoveAll(dir))
	}
	exited := make(chan struct{})
	go panics.Handle(func() {
		defer close(exited)
		_, _ = cmd.Process.Wait() // cmd.Wait would close stdin, and lose the log
	}, nil)()
	s := &service{socket: socket, stop: sync.OnceValue(func() error {
		_ = stdin.Close()
		select {
		case <-exited:
		case <-time.After(serviceStopTime):
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
			<-exited
		}
		return os.RemoveAll(dir)
	})}
	if err := s.ready(ctx, exited); err != nil {
		log, _ := os.ReadFile(filepath.Join(dir, "log"))
		lines := strings.Split(strings.TrimSpace(string(log)), "\n")
		return nil, errors.Join(unavailable(fmt.Errorf("%w (%q)", err, lines[len(lines)-1])), s.stop())
	}
	return s, nil
}

func serviceCommand(program, dir, socket string) *exec.Cmd {
	args := []string{"-c", lifeline, dir, program}
	// crun, the default, refuses a machine with both cgroup versions mounted.
	if _, err := os.Stat("/sys/fs/cgroup/unified/cgroup.procs"); err == nil {
		if _, err := exec.LookPath("runc"); err == nil {
			args = append(args, "--runtime", "runc")
		}
	}
	cmd := exec.Command("/bin/sh", append(args, "system", "service", "--time", "0", "unix://"+socket)...)
	cmd.Dir = dir // conmon drops a file named oom where it runs
	// A session of its own keeps the terminal's Ctrl-C away, and bounds the lifeline's kill.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	// These would make podman a client of some other service, or wait for systemd's socket.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains([]string{"CONTAINER_HOST", "CONTAINER_CONNECTION", "LISTEN_FDS", "LISTEN_PID", "NOTIFY_SOCKET"}, name)
	})
	return cmd
}

func (s *service) ready(ctx context.Context, exited <-chan struct{}) error {
	ctx, cancel := context.WithTimeout(ctx, serviceStartTime)
	defer cancel()
	for {
		if _, err := reach.PingSocket(ctx, s.socket); err == nil {
			return nil
		}
		select {
		case <-exited:
			return errors.New("it exited")
		case <-ctx.Done():
			return errors.New("it did not answer")
		case <-time.After(5 * time.Millisecond):
		}
	}
}
