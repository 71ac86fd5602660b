package mcpgate

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/streams"
	"github.com/paddock-run/paddock/internal/text/redact"
)

const (
	// exitGrace is given after stdin closes, and again after SIGTERM.
	exitGrace = time.Second
	tailBytes = 2 << 10
)

// watchdog ends its process group once its stdin ends, which it does however the plugin dies.
// Not every server leaves when its own stdin closes.
const watchdog = `trap '' TERM; read -r _; sleep 1; kill -TERM 0; sleep 1; kill -KILL 0`

// process is a stdio server, with whatever it starts.
type process struct {
	cmd    *exec.Cmd
	guard  *exec.Cmd // the watchdog
	stdin  io.WriteCloser
	stdout *os.File
	stderr stderrTail
	once   sync.Once
}

// startProcess's errors leave out the command.
func startProcess(spec request.MCPServer, secrets *redact.Set) (*process, error) {
	if info, err := os.Stat(spec.Dir); err != nil || !info.IsDir() {
		return nil, errors.New("its working directory does not exist: correct it")
	}
	program := findProgram(spec)
	if program == "" {
		return nil, errors.New("its command was not found, or is not executable: install it, or give its full path")
	}
	p := &process{cmd: exec.Command(program, spec.Args...)}
	p.stderr.masked.Set = secrets
	p.cmd.Env = []string{} // nil would mean the plugin's
	for name, value := range spec.Env {
		p.cmd.Env = append(p.cmd.Env, name+"="+value)
	}
	p.cmd.Dir, p.cmd.Stderr, p.cmd.WaitDelay = spec.Dir, &p.stderr, exitGrace
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	ours, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	p.stdout, p.cmd.Stdout = ours, theirs
	if p.stdin, err = p.cmd.StdinPipe(); err == nil {
		err = p.cmd.Start()
	}
	if err == nil {
		if err := p.startGuard(); err != nil {
			p.stop()
			return nil, fmt.Errorf("it could not be tied to the plugin's life: %w", err)
		}
		return p, nil
	}
	_ = ours.Close()
	if named, ok := errors.AsType[*fs.PathError](err); ok {
		err = named.Err
	}
	return nil, fmt.Errorf("its command cannot be run: %w", err)
}

func (p *process) startGuard() error {
	p.guard = exec.Command("/bin/sh", "-c", watchdog)
	p.guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: p.cmd.Process.Pid}
	if _, err := p.guard.StdinPipe(); err != nil { // open until Wait
		return err
	}
	return p.guard.Start()
}

// findProgram goes by the server's PATH and not the plugin's. Like os/exec, it skips relative entries.
func findProgram(spec request.MCPServer) string {
	dirs := filepath.SplitList(spec.Env["PATH"])
	if filepath.IsAbs(spec.Command) {
		dirs = []string{"/"}
	} else if strings.Contains(spec.Command, "/") {
		dirs = []string{spec.Dir}
	}
	for _, dir := range dirs {
		if program, err := exec.LookPath(filepath.Join(dir, spec.Command)); err == nil && filepath.IsAbs(program) {
			return program
		}
	}
	return ""
}

func (p *process) transport() mcp.Transport {
	return &mcp.IOTransport{Reader: io.NopCloser(p.stdout), Writer: p.stdin, MaxLineLength: maxReplyBytes}
}

// stop reaps the server last: until then its id, which is the group's, cannot pass to a stranger.
func (p *process) stop() {
	p.once.Do(func() {
		_ = p.stdin.Close()
		for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
			_ = p.stdout.SetReadDeadline(time.Now().Add(exitGrace))
			_, _ = io.Copy(io.Discard, p.stdout) // it ends when the server does
			_ = syscall.Kill(-p.cmd.Process.Pid, signal)
		}
		_ = p.cmd.Process.Kill() // it may have left its group
		_ = p.cmd.Wait()
		_ = p.guard.Wait()
		_ = p.stdout.Close()
		_, _ = io.WriteString(&p.stderr.kept, p.stderr.masked.Flush())
	})
}

// stderrTail masks before it cuts, since half a secret would not be recognised.
type stderrTail struct {
	masked redact.Stream
	kept   streams.Tail
}

func (t *stderrTail) Write(data []byte) (int, error) {
	_, err := io.WriteString(&t.kept, t.masked.Next(string(data)))
	return len(data), err
}

func (t *stderrTail) String() string {
	text := t.kept.String()
	return strings.TrimSpace(strings.ToValidUTF8(text[max(0, len(text)-tailBytes):], ""))
}
