package engine

import (
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

// get prints a page or "refused". The fake runtime leaves this machine's network open, so get fails if it has no proxy.
const get = `get() { curl -qsf --proxy "${http_proxy:?}" "http://$1:${PORT:-80}/" || printf refused; }; `

// site answers as both yes.test and no.test, neither of which is allowed.
type site struct {
	*rig
	port int
	hits atomic.Int64
}

func newSite(t *testing.T) *site {
	s := &site{rig: newRig(t, "")}
	s.port = testrig.Serve(t, func(w http.ResponseWriter, _ *http.Request) {
		s.hits.Add(1)
		_, _ = io.WriteString(w, "page")
	})
	return s
}

// browse starts a script that can call get.
func (s *site) browse(script string, edits ...edit) *followed {
	s.t.Helper()
	return s.start(get+script, append(edits, with(`"add_hosts": {"yes.test": "127.0.0.1", "no.test": "127.0.0.1"}, "env": {"PORT": "%d"}`, s.port))...)
}

func TestSilenceRefusesAHostAndIsNotIdleness(t *testing.T) {
	s := newSite(t)
	run := s.browse(`finish "$(get yes.test)"`, with(`"ask": true, "ask_timeout": "7s", "idle_timeout": "5s"`)).wantOutput("refused")
	if responses := bodies[*event.ApprovalResponse](run); s.hits.Load() != 0 || len(responses) != 1 || responses[0].Granted || responses[0].Responder != "timeout" {
		t.Errorf("want a refusal by timeout\n%s", run)
	}
}

func TestACancelClosesTheQuestionAboutAHost(t *testing.T) {
	s := newSite(t)
	run := s.browse(`get yes.test`, with(`"ask": true, "ask_timeout": "1h"`))
	id := run.awaitApproval().ID
	run.cancel().wantResponses(event.ApprovalResponse{ID: id, Responder: "run_ended"})
	assert.Equal(t, s.hits.Load(), 0, "requests")
}

func TestQuestionsAboutHostsAreBounded(t *testing.T) {
	run := newSite(t).browse(`get 'host[1-110].test' >/dev/null; finish done`, with(`"ask": true, "ask_timeout": "1ms"`)).want(event.Success, "")
	asked, refused := len(bodies[*event.ApprovalRequested](run)), len(bodies[*event.Egress](run))
	if asked != 100 || refused != 110 || !run.warned("refused without asking") {
		t.Errorf("%d questions and %d refusals, want 100, 110 and a warning", asked, refused)
	}
}

func TestNobodyIsAskedByDefault(t *testing.T) {
	run := newSite(t).browse(`finish "$(get yes.test)"`).wantOutput("refused")
	assert.Equal(t, len(bodies[*event.ApprovalRequested](run)), 0, "questions")
}

func TestEachHostIsAskedAboutOnce(t *testing.T) {
	s := newSite(t)
	run := s.browse(`finish "$(get yes.test) $(get no.test) $(get yes.test) $(get no.test)"`, with(`"ask": true`))
	yes := run.awaitApproval()
	assert.Equal(t, yes.Capability, fmt.Sprint("egress:yes.test:", s.port))
	assert.Equal(t, s.hits.Load(), 0, "requests before the answer")
	run.answer(request.Answer{ID: yes.ID, Granted: true})
	no := run.awaitApproval()
	run.answer(request.Answer{ID: no.ID})
	run.wantOutput("page refused page refused")
	run.wantResponses(event.ApprovalResponse{ID: yes.ID, Granted: true, Responder: "caller"}, event.ApprovalResponse{ID: no.ID, Responder: "caller"})
}
