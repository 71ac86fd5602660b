package engine

import (
	"slices"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/internal/collect"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

func TestABlockedRunKeepsItsWorkAndResumes(t *testing.T) {
	u := newRigFor(t, agent)
	run := u.run(`echo half >work; echo "I need $MY_TOKEN and `+u.Repo+`" >$PADDOCK_BLOCKED_FILE; finish ok`, with(`"env": {"MY_TOKEN": "not-a-real-key"}`))
	if result := run.want(event.Failure, event.ReasonBlocked).result; result.Detail != "I need [redacted] and [repo]" || result.Retryable || result.CredentialClass != event.CredentialNone {
		t.Errorf("got %+v", result)
	}
	assert.Contains(t, run.diff(), "+half\n")
	assert.Lacks(t, run.diff(), "I need")
	u.run(`finish $(cat work)`, resuming(run.id)).wantOutput("half")
}

func TestTheBlockedFileIsHostile(t *testing.T) {
	u := newRig(t, "")
	for command, ending := range map[string]string{
		"ln -s " + u.Write(u.Home, "private", "PRIVATE"): "did not say why",
		"mkfifo":                  "did not say why",
		"yes | head -c 5000000 >": "y\n [cut]",
	} {
		run := u.run(command+` $PADDOCK_BLOCKED_FILE; exit 3`).want(event.Failure, event.ReasonBlocked)
		if detail := run.result.Detail; !strings.HasSuffix(detail, ending) || len(detail) > 4200 {
			t.Errorf("%s: %d bytes, %.80q", command, len(detail), detail)
		}
	}
}

func TestPaddocksOwnStopComesBeforeBlocked(t *testing.T) {
	run := newRig(t, "").start(`echo stuck >$PADDOCK_BLOCKED_FILE; say ready; exec sleep 600`)
	run.await(ready)
	if !slices.ContainsFunc(run.cancel().result.Artifacts, func(a event.Artifact) bool { return a.Ref == collect.RefReport }) {
		t.Errorf("a cancelled run has no report\n%s", run)
	}
}
