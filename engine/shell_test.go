package engine

import (
	"errors"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

func TestAShellHasTheHarnesssPlaceAndStoresNoneOfItsOutput(t *testing.T) {
	u := newRigFor(t, agent+auth)
	run, stdout, stderr := u.shell(request.Shell{}, "echo $MODEL; cat set-up; echo unstored-words >&2; echo edited >note.txt; exit 7",
		with(`"config": {"model": "large"}, "setup": ["echo done >set-up"], "require_diff": true`))
	assert.Equal(t, stdout+"|"+stderr, "large\ndone\n|unstored-words\n")
	run.want(event.Failure, event.ReasonExitCode).wantWarning("The shell opens without one").wantWarning("no effect on a shell")
	assert.Equal(t, *run.result.ExitCode, 7)
	assert.Contains(t, run.diff(), "+edited")
	assert.Nowhere(t, u.State, "unstored-words")
}

func TestAShellAtATerminalFollowsItsSize(t *testing.T) {
	u := newRig(t, "")
	shell, err := u.engine.OpenShell(t.Context(), u.request(""), request.Shell{
		Command:  []string{"sh", "-c", `echo $TERM $(stty size); until [ "$(stty size)" = "40 120" ]; do sleep 0.05; done`},
		Terminal: &request.Terminal{Name: "xterm-test", Size: request.WindowSize{Rows: 31, Columns: 101}},
	})
	assert.NoError(t, err)
	shown := ""
	assert.NoError(t, shell.Relay(t.Context(), func(piece ShellOutput) error {
		shown += string(piece.Stdout)
		shell.Resize(request.WindowSize{Rows: 40, Columns: 120})
		return nil
	}))
	assert.Equal(t, shown, "xterm-test 31 101\r\n")
	u.follow(shell.ID()).want(event.Success, "")
}

func TestAShellWhoseReaderFailsIsCancelledAndKeepsItsWork(t *testing.T) {
	u, gone := newRig(t, ""), errors.New("the reader is gone")
	shell, err := u.engine.OpenShell(t.Context(), u.request("", with(`"grace": "1h"`)), request.Shell{Command: []string{"sh", "-c", "echo edited >note.txt; exec yes"}})
	assert.NoError(t, err)
	wantError(t, shell.Relay(t.Context(), func(ShellOutput) error { return gone }), gone, "")
	assert.Contains(t, u.follow(shell.ID()).want(event.Cancelled, event.ReasonCancelled).diff(), "+edited")
}

func TestAShellThatCannotStart(t *testing.T) {
	u := newRig(t, "")
	run, _, _ := u.shell(request.Shell{Command: []string{"no-such-program"}}, "typed in vain")
	assert.Contains(t, run.wantUnlaunched(event.ReasonBinary).result.Detail, "no-such-program")
	_, err := u.engine.OpenShell(t.Context(), u.request("", with(`"idempotency_key": "a"`)), request.Shell{})
	wantError(t, err, request.ErrInvalid, "leave out --idempotency-key")
	_, err = u.engine.OpenShell(t.Context(), u.request(""), request.Shell{Command: []string{""}})
	wantError(t, err, request.ErrInvalid, "the command is empty")
}
