package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/errs/errclass"
	"github.com/paddock-run/paddock/internal/text/termtext"
	"github.com/paddock-run/paddock/netpolicy"
	"github.com/paddock-run/paddock/plugin"
)

func shellCommand() *cobra.Command {
	var req plugin.Request
	cmd := &cobra.Command{
		Use:   "shell [flags] ADAPTER [-- COMMAND...]",
		Short: "Open a shell in the sandbox that a run would get",
		Long: `Open bash, or else sh, in the sandbox that ` + "`paddock run`" + ` would make with these flags, or run COMMAND there.
Refused hosts are shown as they happen. It needs no credential.

It is a stored run, so your edits are kept for ` + "`paddock diff`" + `. What you type and see is not stored.
The sandbox's output reaches your terminal unfiltered, as with ssh.

Exit status: the shell's, or 2 bad usage or adapter, 125 the sandbox could not be made.`,
		Example: `  paddock shell claude-code
  paddock shell claude-code --allow example.com -- git ls-remote https://example.com/project.git
  paddock shell claude-code --resume last
  paddock shell claude-code < check.sh`,
		Args: func(cmd *cobra.Command, args []string) error {
			switch dash := cmd.ArgsLenAtDash(); {
			case len(args) == 0 || dash == 0:
				return errors.New("name an adapter: `paddock adapters list` shows them")
			case len(args) > 1 && dash != 1:
				return errors.New("a shell takes no task: put a command after --, as in `paddock shell ADAPTER -- ls -l`")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			req.Adapter = args[0]
			if _, err := applySettings(cmd, &req); err != nil {
				return err
			}
			if req.Ask {
				return errclass.Mark(plugin.ErrInvalid, errors.New("the shell has the keyboard, so --ask cannot: leave it out, and refused hosts are shown"))
			}
			return withClient(func(client *plugin.Client) error { return runShell(client, req, args[1:]) })
		},
	}
	addRequestFlags(cmd.Flags(), &req)
	return cmd
}

func runShell(client *plugin.Client, req plugin.Request, command []string) error {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // which would leave the terminal raw
	ctx, done := context.WithCancel(context.Background())
	defer done()

	screen := newShellScreen()
	defer screen.restore()
	shell, err := client.Shell(ctx, req, plugin.ShellOptions{Command: command, Terminal: screen.describe()})
	if err != nil {
		return err
	}
	defer shell.Close()
	view := &shellView{screen: screen, run: shell.ID}
	interrupted, attached := make(chan struct{}), make(chan error, 1)
	defer stopOnSignal(client, shell.ID, func(killing bool) {
		screen.restore()
		if !killing {
			close(interrupted)
		}
	}, syscall.SIGQUIT)()

	for e, err := range shell.Events() {
		if err != nil {
			return err
		}
		switch body := e.Body.(type) {
		case *event.Started:
			view.opened(body)
			if err := screen.takeOver(ctx, shell.Resize); err != nil {
				return err
			}
			go func() {
				defer screen.restore()
				attached <- shell.Attach(os.Stdin, os.Stdout, os.Stderr)
			}()
		case *event.Result:
			if view.launched {
				select {
				case err = <-attached:
				case <-interrupted: // whoever reads stdout may be stuck
				}
			}
			screen.restore()
			return view.conclude(body, err)
		default:
			view.show(e)
		}
	}
	return errors.New("the run's events ended with no result")
}

// shellView is all that paddock itself says around a shell. It goes to stderr.
type shellView struct {
	screen   *shellScreen
	run      string
	launched bool
	wanted   []string // --allow flags for the hosts that were refused

	lastRefusal string
	lastRefused time.Time
}

func (v *shellView) opened(started *event.Started) {
	if v.launched = true; v.screen.interactive {
		v.screen.say(fmt.Sprintf("a shell in place of %s, on %s, run %s. Edits are kept when you leave.", started.Kind, started.Runtime, v.run))
	}
}

func (v *shellView) show(e event.Event) {
	switch body := e.Body.(type) {
	case *event.Progress:
		if body.Detail != "" && (body.Phase != "pull" || body.Total == 0) { // not every tick of a download
			v.screen.say(body.Phase + ": " + body.Detail)
		}
	case *event.Warning:
		v.screen.say("warning: " + body.Text)
	case *event.Egress:
		if !body.Allowed {
			v.refused(body, e.Time)
		}
	}
}

func (v *shellView) refused(e *event.Egress, when time.Time) {
	const mostFlags = 50
	destination := e.Host
	if e.Port != 0 {
		destination = net.JoinHostPort(e.Host, strconv.Itoa(e.Port))
	}
	// One command can try a host several times over.
	if line := fmt.Sprintf("refused %s (%s)", destination, e.Reason); line != v.lastRefusal || when.Sub(v.lastRefused) > time.Second {
		v.lastRefusal, v.lastRefused = line, when
		v.screen.say(line)
	}
	flag := allowFlag(e.Host, e.Port)
	if e.Reason == netpolicy.ReasonNotListed && !e.Brokered && flag != "" && len(v.wanted) < mostFlags && !slices.Contains(v.wanted, flag) {
		v.wanted = append(v.wanted, flag)
	}
}

// conclude returns the command's exit status. copyErr is why the shell's streams broke off, if they did.
func (v *shellView) conclude(result *event.Result, copyErr error) error {
	cutShort := result.Status != event.Success && result.Reason != event.ReasonExitCode
	if cutShort && v.launched && v.screen.interactive {
		fmt.Println() // past its prompt
	}
	switch {
	case errors.Is(copyErr, syscall.EPIPE): // as under `| head`, which is no news
	case copyErr != nil && result.Status == event.Cancelled:
		v.screen.say("the shell was closed: " + copyErr.Error())
	case cutShort:
		v.screen.say(strings.TrimSpace(result.Detail + "\n" + result.StderrTail))
	}
	if len(v.wanted) > 0 {
		v.screen.say("to allow the refused hosts, if you trust them: " + strings.Join(v.wanted, " "))
	}
	if changes := result.Changes; changes != nil {
		if asOf := describeAsOf(changes); asOf != "" {
			v.screen.say("the diff is as of " + asOf)
		}
		for _, left := range changes.LeftOut {
			v.screen.say(fmt.Sprintf("left out of the diff: %s (%s)", termtext.Line(left.Path, 160), left.Reason))
		}
		for _, flagged := range changes.Flagged {
			v.screen.say(fmt.Sprintf("review %s (%s)", termtext.Line(flagged.Path, 160), flagged.Reason))
		}
		if changes.Files > 0 {
			v.screen.say(fmt.Sprintf("%s changed, +%d -%d: paddock diff %s", count(changes.Files-changes.Renames, "file"), changes.Insertions, changes.Deletions, v.run))
		}
	}
	switch code := result.ExitCode; {
	case code != nil && *code > 0 && *code < 256: // init's word, and 256 would be a success
		return exitStatus(*code)
	case result.Status == event.Success && copyErr == nil:
		return nil
	case result.Status == event.Failure && !v.launched:
		return exitStatus(exitNoSandbox)
	}
	return exitStatus(exitFailed)
}
