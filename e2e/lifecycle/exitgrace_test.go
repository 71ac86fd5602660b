package lifecycle_test

import (
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/world"
	"github.com/paddock-run/paddock/plugin"
)

// onHost is for what does not depend on a container. edits are those of [world.World.ShellYAML].
func onHost(t *testing.T, more string, edits ...string) *world.World {
	t.Parallel()
	w := world.WithoutEngine(t)
	w.Adapter = w.Approve(w.ShellYAML(more, edits...))
	return w
}

func TestAHarnessThatOutstaysItsAnswerKeepsIt(t *testing.T) {
	w := onHost(t, "")
	for name, c := range map[string]struct {
		script string
		flags  []string
	}{
		"it dies of the signal":      {`finish answer; exec sleep 600`, []string{"--exit-grace", "50ms"}},
		"it ignores the signal":      {`trap "" TERM; finish answer; sleep 600`, []string{"--exit-grace", "50ms", "--grace", "50ms"}},
		"it answers the signal":      {`trap "finish interrupted; exit 1" TERM; finish answer; sleep 600 & wait`, []string{"--exit-grace", "50ms"}},
		"it keeps printing":          {`finish answer; while sleep 0.01; do echo tick; done`, []string{"--exit-grace", "200ms"}},
		"the idle timeout is sooner": {`trap "" TERM; finish answer; sleep 600`, []string{"--exit-grace", "1h", "--idle-timeout", "2s", "--grace", "300ms"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run := w.Run(append(c.flags, "--runtime", "host", "--timeout", "1m", w.Adapter, "echo work >work.txt; "+c.script)...)
			run.Want(event.Success, "").WantCode(0).WantWarning("--exit-grace")
			assert.Equal(t, run.Result.Output, "answer")
			assert.Contains(t, run.Diff(), "+work")
		})
	}
}

func TestAFinalFailureIsKeptToo(t *testing.T) {
	w := onHost(t, "", "status: success,", "status: budget_exceeded, reason: max_turns, final: true,")
	w.Run("--runtime", "host", "--exit-grace", "50ms", "--timeout", "1m", w.Adapter, `finish out of turns; exec sleep 600`).
		Want(event.BudgetExceeded, event.ReasonMaxTurns).WantWarning("--exit-grace")
}

func TestAHarnessThatGoesOnWorkingHasNoExitGrace(t *testing.T) {
	w := onHost(t, "")
	const both = `printf '%s\n' "$(finish first; say more)"; exec sleep 600` // in one write
	run := w.Run("--runtime", "host", "--exit-grace", "1ms", "--idle-timeout", "2s", w.Adapter, both).Want(event.Stalled, event.ReasonIdle)
	assert.Equal(t, run.Warned("--exit-grace"), false, "warned")
}

func TestTheExitGraceIsAMinuteAndNeverNegative(t *testing.T) {
	w := onHost(t, "")
	client, req := w.Client(), w.Request("true")
	described, err := client.DryRun(t.Context(), req)
	assert.NoError(t, err)
	assert.Equal(t, described.Budget.ExitGrace, plugin.Duration(60e9))
	req.ExitGrace = -1
	if _, err := client.Run(t.Context(), req); err == nil {
		t.Fatal("a negative grace was taken")
	} else {
		assert.Contains(t, err.Error(), "--exit-grace cannot be negative")
	}
}
