package guest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-run/paddock/internal/fsutil"
	"github.com/paddock-run/paddock/internal/link"
	"github.com/paddock-run/paddock/internal/streams"
)

const (
	// pipeMinimum is what any pipe holds with no reader.
	pipeMinimum = 4 << 10
	// pipeMaximum is the most that an unprivileged process can make a pipe hold.
	pipeMaximum = 1 << 20
)

type process struct {
	pid    int
	status chan syscall.WaitStatus
}

// exec runs one process to its end, with s as its stdin, output and exit.
func (g *guest) exec(exec link.Exec, s *link.Stream) {
	if exec.FindOnly {
		var answer link.Launched
		if _, err := lookPath(exec); err != nil {
			answer.Error = err.Error()
		}
		_ = s.Send(answer)
		return
	}
	ours, theirs, err := g.openStdio(exec)
	// Some harnesses give up on a stdin that is empty when they first look.
	ready := min(len(exec.Stdin), pipeMinimum)
	if err == nil {
		_, err = ours[0].Write(exec.Stdin[:ready])
	}
	before := g.cgroup.counters()
	var p *process
	if err == nil {
		p, err = g.start(exec, theirs)
	}
	closeAll(theirs)
	if err != nil {
		closeAll(ours)
		_ = s.Send(link.Launched{Error: err.Error()})
		return
	}
	_ = s.Send(link.Launched{})

	go func() {
		if _, err := ours[0].Write(exec.Stdin[ready:]); err == nil {
			_ = streams.Copy(ours[0], s)
		}
		_ = ours[0].Close()
	}()
	output := link.NewOutput(s)
	var pumps sync.WaitGroup
	pumps.Go(func() { pump(ours[1], output, link.Stdout) })
	if ours[2] != nil {
		pumps.Go(func() { pump(ours[2], output, link.Stderr) })
	}

	status := <-p.status
	switch {
	case exec.KeepChildren:
	case exec.Beside:
		g.killGroup(p.pid)
	default:
		g.killAll()
	}
	for _, pipe := range ours {
		_ = pipe.SetDeadline(time.Now())
	}
	pumps.Wait()
	after := g.cgroup.counters()
	exit := link.Exit{
		Code:         status.ExitStatus(),
		OOMKills:     after.oomKills - before.oomKills,
		RefusedForks: after.refusedForks - before.refusedForks,

		PeakMemoryBytes: g.cgroup.peakMemory(),
	}
	if status.Signaled() {
		exit.Code = 128 + int(status.Signal())
	}
	_ = output.Exit(exit)
}

func closeAll(files [3]*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

func (g *guest) start(exec link.Exec, stdio [3]*os.File) (*process, error) {
	program, err := lookPath(exec)
	if err != nil {
		return nil, err
	}
	// The fork reports a missing directory just as it does a missing interpreter.
	if _, err := os.Stat(cmp.Or(exec.Dir, ".")); err != nil {
		return nil, fmt.Errorf("the working directory cannot be used: %w", err)
	}
	// Held across the fork, so that reap cannot see the child before it is known.
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.current != nil && !exec.Beside {
		return nil, errors.New("a process is already running")
	}
	if err := g.link.Err(); err != nil {
		return nil, err // the last killAll may be past
	}
	var pid int
	err = g.shield.withoutShield(func() (err error) {
		pid, err = syscall.ForkExec(program, exec.Argv, &syscall.ProcAttr{
			Dir:   exec.Dir,
			Env:   exec.Env,
			Files: []uintptr{stdio[0].Fd(), stdio[1].Fd(), stdio[2].Fd()},
			Sys:   &syscall.SysProcAttr{Setsid: true, Setctty: exec.Terminal != nil},
		})
		return err
	})
	if errors.Is(err, syscall.ENOENT) {
		return nil, fmt.Errorf("%s is there, but the interpreter or C library that it names is not", program)
	} else if err != nil {
		return nil, fmt.Errorf("%s cannot be started: %w", program, err)
	}
	p := &process{pid: pid, status: make(chan syscall.WaitStatus, 1)}
	if !exec.Beside {
		g.current = p
	}
	g.running, g.groups = append(g.running, p), append(g.groups, pid)
	return p, nil
}

// lookPath searches the process's PATH, not init's. Relative entries are
// skipped: they would let the repository stand in for the harness.
func lookPath(exec link.Exec) (string, error) {
	if len(exec.Argv) == 0 {
		return "", errors.New("the command is empty")
	}
	name := exec.Argv[0]
	if strings.Contains(name, "/") {
		if !filepath.IsAbs(name) {
			name = filepath.Join(exec.Dir, name)
		}
		_, err := os.Stat(name)
		return name, err
	}
	var path string
	for _, entry := range exec.Env {
		if value, ok := strings.CutPrefix(entry, "PATH="); ok {
			path = value
		}
	}
	var fallback string
	for _, dir := range filepath.SplitList(path) {
		candidate := filepath.Join(dir, name)
		if info, err := os.Stat(candidate); err != nil || !filepath.IsAbs(dir) || !info.Mode().IsRegular() || unix.Access(candidate, unix.X_OK) != nil {
			continue
		}
		if resolved, _ := filepath.EvalSymlinks(dir); !fsutil.Within(dir, exec.SearchLast...) && !fsutil.Within(resolved, exec.SearchLast...) {
			return candidate, nil
		}
		fallback = cmp.Or(fallback, candidate)
	}
	if fallback == "" {
		return "", fmt.Errorf("%s is not on the PATH (%s)", name, path)
	}
	return fallback, nil
}

// pump forwards a pipe until it ends or its deadline says that the process has.
func pump(pipe *os.File, output *link.Output, channel link.Channel) {
	buf := make([]byte, link.MaxChunk)
	for {
		n, err := pipe.Read(buf)
		if err != nil || output.Write(channel, buf[:n]) != nil {
			break
		}
	}
	// A child may hold the pipe open for ever, so take what is in it and wait for no more.
	_ = pipe.SetDeadline(time.Time{})
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Read(func(fd uintptr) bool {
			for left := pipeMaximum; left > 0; {
				n, _ := syscall.Read(int(fd), buf)
				if n <= 0 || output.Write(channel, buf[:n]) != nil {
					break
				}
				left -= n
			}
			return true
		})
	}
	go func() {
		_, _ = io.Copy(io.Discard, pipe) // a kept child would die of SIGPIPE
		_ = pipe.Close()
	}()
}

// reap collects every child that has ended, orphans included.
func (g *guest) reap() {
	for {
		g.mu.Lock()
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if i := slices.IndexFunc(g.running, func(p *process) bool { return p.pid == pid }); i >= 0 {
			g.running[i].status <- status
			if g.running[i] == g.current {
				g.current = nil
			}
			g.running = slices.Delete(g.running, i, i+1)
		}
		// The id of an empty group can be given to a stranger.
		g.groups = slices.DeleteFunc(g.groups, func(group int) bool { return errors.Is(syscall.Kill(-group, 0), syscall.ESRCH) })
		g.mu.Unlock()
		if pid <= 0 && !errors.Is(err, syscall.EINTR) {
			return
		}
	}
}

// signal goes to the process's group, as a terminal's would, so that a wrapper script does not swallow it.
func (g *guest) signal(sig syscall.Signal) {
	if sig == syscall.SIGKILL {
		g.killAll()
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.current != nil {
		_ = syscall.Kill(-g.current.pid, sig)
	}
}

func (g *guest) killGroup(group int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if slices.Contains(g.groups, group) {
		_ = syscall.Kill(-group, syscall.SIGKILL)
	}
}

func (g *guest) killAll() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if os.Getpid() == 1 {
		_ = syscall.Kill(-1, syscall.SIGKILL) // everything else in the container
	}
	for _, group := range g.groups {
		_ = syscall.Kill(-group, syscall.SIGKILL)
	}
	g.groups = nil
}
