package engine

import (
	"errors"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/internal/job"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

// Another resume can start just after the check for one, and end before this one begins.
func TestResumeWithStaleTotalsIsRefused(t *testing.T) {
	u := newRig(t, "  resume: {arg: [\"{resume.token}\"]}")
	parent := u.run(`finish first`).want(event.Success, "")
	resume := u.request(`finish again`, func(req *request.Request) { req.Repo, req.Resume = "", parent.id })
	stale, err := u.engine.plan(t.Context(), resume)
	assert.NoError(t, err)
	other, err := u.engine.Start(t.Context(), resume)
	assert.NoError(t, err)
	u.follow(other).want(event.Success, "")
	if _, err := u.engine.begin(t.Context(), stale, kind{work: job.Harness}); !errors.Is(err, request.ErrActive) {
		t.Errorf("got %v", err)
	}
}
