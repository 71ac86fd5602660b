package worktree

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/paddock-run/paddock/internal/errs/panics"
)

// maxOutput bounds a listing: a few tiny trees can name billions of paths.
const maxOutput = 512 << 20

// A git says where, and with what settings, to run git.
type git struct {
	dir string
	env []string
}

// Every git gets an environment built here, so GIT_DIR and its kin cannot leak in.
func baseEnv() []string {
	return []string{
		"PATH=" + os.Getenv("PATH"), "LC_ALL=C",
		"GIT_OPTIONAL_LOCKS=0", // status would otherwise rewrite the index
		"GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none", "GIT_NO_REPLACE_OBJECTS=1",
	}
}

var baseArgs = []string{"-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=false"}

// userGit runs in the user's repository with the user's configuration, which
// says whose repositories to trust. It is for commands that only read.
func userGit(dir string) git {
	g := git{dir, baseEnv()}
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "SUDO_UID", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"} {
		if value, ok := os.LookupEnv(name); ok {
			g.env = append(g.env, name+"="+value)
		}
	}
	return g
}

// ownGit runs on a git directory that this package wrote, and reads no other
// configuration. No filter is defined, so no attribute can name a command.
func ownGit(gitDir, workTree string) git {
	return git{workTree, append(baseEnv(),
		"GIT_DIR="+gitDir, "GIT_WORK_TREE="+workTree,
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_ATTR_NOSYSTEM=1")}
}

func (g git) with(env ...string) git { return git{g.dir, slices.Concat(g.env, env)} }

func (g git) command(ctx context.Context, args []string) (*exec.Cmd, *capped) {
	cmd := exec.CommandContext(ctx, "git", slices.Concat(baseArgs, args)...)
	stderr := &capped{limit: 4096, lenient: true}
	cmd.Dir, cmd.Env, cmd.Stderr, cmd.WaitDelay = g.dir, g.env, stderr, 30*time.Second
	return cmd, stderr
}

func (g git) stream(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	cmd, stderr := g.command(ctx, args)
	cmd.Stdin, cmd.Stdout = stdin, stdout
	return explain(ctx, cmd.Run(), stderr)
}

func (g git) feed(ctx context.Context, stdin string, args ...string) (string, error) {
	out := &capped{limit: maxOutput}
	err := g.stream(ctx, strings.NewReader(stdin), out, args...)
	if out.full {
		return "", errTooManyPaths
	}
	return out.buf.String(), err
}

func (g git) run(ctx context.Context, args ...string) (string, error) {
	return g.feed(ctx, "", args...)
}

var (
	errNoGit        = errors.New("git is not on PATH: install git 2.32 or later")
	errTooManyPaths = fmt.Errorf("the list of its files is above %d MiB", maxOutput>>20)
)

func explain(ctx context.Context, err error, stderr *capped) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, exec.ErrNotFound):
		return errNoGit
	}
	return fmt.Errorf("git: %q (%w)", strings.Join(strings.Fields(stderr.buf.String()), " "), err)
}

// capped keeps the first bytes written, then fails or, if lenient, drops the rest.
type capped struct {
	buf           bytes.Buffer
	limit         int
	lenient, full bool
}

func (c *capped) Write(p []byte) (int, error) {
	room := c.limit - c.buf.Len()
	c.buf.Write(p[:min(room, len(p))])
	if c.full = c.full || len(p) > room; c.full && !c.lenient {
		return 0, io.ErrShortWrite
	}
	return len(p), nil
}

// A dialogue is a git that answers questions on its standard input as they come.
type dialogue struct {
	in   io.Writer
	out  *bufio.Reader
	stop func() error // safe to call twice
}

func (g git) start(ctx context.Context, args ...string) (*dialogue, error) {
	cmd, stderr := g.command(ctx, args)
	in, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, explain(ctx, err, stderr)
	}
	return &dialogue{in, bufio.NewReader(out), func() error {
		in.Close()
		out.Close()
		return explain(ctx, cmd.Wait(), stderr)
	}}, nil
}

// ask writes while read reads, since either side may fill its pipe.
func (d *dialogue) ask(questions string, read func(*bufio.Reader) error) error {
	written := make(chan error, 1)
	go func() {
		written <- panics.Catch(func() error {
			_, err := io.WriteString(d.in, questions)
			return err
		})
	}()
	if err := read(d.out); err != nil {
		err = errors.Join(err, d.stop())
		<-written
		return err
	}
	return <-written
}

// initGitDir writes the least that git takes for a repository, which saves a
// process and keeps the user's templates out.
func initGitDir(dir string, sha256 bool, config string, borrowed ...string) error {
	format := "[core]\n\trepositoryformatversion = 0\n"
	if sha256 {
		format = "[extensions]\n\tobjectformat = sha256\n[core]\n\trepositoryformatversion = 1\n"
	}
	for _, sub := range []string{"refs/heads", "info", "objects/info", "objects/pack"} {
		if err := os.MkdirAll(filepath.Join(dir, sub), 0o755); err != nil {
			return err
		}
	}
	return errors.Join(
		writeFile(dir, "HEAD", "ref: refs/heads/"+branch+"\n"),
		writeFile(dir, "config", format+"\tbare = false\n\tprotectHFS = true\n"+config),
		writeFile(dir, alternatesFile, alternates(borrowed...)))
}

const alternatesFile = "objects/info/alternates"

// alternates is the content of the file through which git borrows objects from dirs.
func alternates(dirs ...string) string {
	var lines strings.Builder
	for _, dir := range dirs {
		lines.WriteString(`"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(dir) + "\"\n")
	}
	return lines.String()
}

// scratchGit makes, in dir, a repository for the host alone, with an empty work tree.
func scratchGit(dir string, sha256 bool, alternates ...string) (git, error) {
	g := ownGit(dir, filepath.Join(dir, "files"))
	const config = "\tsafecrlf = false\n\tfsync = none\n\tlooseCompression = 1\n"
	if err := initGitDir(dir, sha256, config, alternates...); err != nil {
		return git{}, err
	}
	return g, os.Mkdir(g.dir, 0o700)
}

func writeFile(dir, name, content string) error {
	return os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644) //nolint:gosec // another uid may read it in the sandbox
}

// records splits the output of a command run with -z.
func records(out string) []string {
	all := strings.Split(out, "\x00")
	return all[:len(all)-1]
}
