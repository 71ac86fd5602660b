// Package ask_test covers ask mode, through the command line and a real engine.
package ask_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/world"
	"github.com/paddock-run/paddock/plugin"
)

// site answers as both yes.test and no.test, neither of which is allowed.
type site struct {
	*world.World
	port int
	hits atomic.Int64
}

func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{World: world.New(t)}
	s.port = testrig.Serve(t, func(w http.ResponseWriter, _ *http.Request) {
		s.hits.Add(1)
		_, _ = io.WriteString(w, "page")
	})
	return s
}

// args give the script `get NAME`, which prints the page or "refused".
func (s *site) args(script string, flags ...string) []string {
	get := fmt.Sprintf("get() { wget -qO- http://$1:%d/ 2>/dev/null || printf refused; }\n", s.port)
	return append(flags, "--add-host", "yes.test:127.0.0.1", "--add-host", "no.test:127.0.0.1", s.Shell(""), get+script)
}

func TestAnApprovedRequestGoesOnAndIsAskedOnce(t *testing.T) {
	s := newSite(t)
	run := s.Converse(s.args(`get yes.test >a & get yes.test >b; wait; finish "$(cat a b) $(get yes.test) $(get no.test) $(get no.test)"`, "--ask")...)
	first := run.AwaitApproval()
	if want := fmt.Sprint("egress:yes.test:", s.port); first.Capability != want || s.hits.Load() != 0 {
		t.Errorf("asked for %s after %d requests, want %s before any", first.Capability, s.hits.Load(), want)
	}
	run.Send("not an answer")
	run.Send(plugin.Answer{ID: first.ID, Granted: true, Responder: "reviewer"})
	second := run.AwaitApproval()
	run.Send(plugin.Answer{ID: first.ID, Granted: true})
	run.Send(plugin.Answer{ID: second.ID})
	run.Wait().Want(event.Success, "")

	if run.Result.Output != "pagepage page refused refused" || s.hits.Load() != 3 {
		t.Errorf("the harness got %q, and the site %d requests", run.Result.Output, s.hits.Load())
	}
	responses := world.Bodies[*event.ApprovalResponse](run)
	if len(responses) != 2 || *responses[0] != (event.ApprovalResponse{ID: first.ID, Granted: true, Responder: "reviewer"}) ||
		*responses[1] != (event.ApprovalResponse{ID: second.ID, Responder: "caller"}) {
		t.Errorf("want one response for each host\n%s", run)
	}
	if !strings.Contains(run.Stderr, "is not an answer") || !strings.Contains(run.Stderr, "no open question") {
		t.Errorf("the bad answers were not pointed out: %s", run.Stderr)
	}
}

func TestAtATerminal(t *testing.T) {
	s := newSite(t)
	terminal := s.AtTerminal(s.args(`finish "got $(get yes.test) $(get no.test)"; get yes.test >/dev/null`, "run", "--ask")...)
	terminal.Await("reach yes.test").Await("[y/N] ").Type("y\n")
	terminal.Await("reach no.test").Await("[y/N] ").Type("\n")
	shown := terminal.Wait()
	if hint := fmt.Sprintf("trust them: --allow no.test:%d\r\n", s.port); shown.Code != 0 || !strings.Contains(shown.Stdout, "got page refused") || !strings.Contains(shown.Stdout, hint) {
		t.Errorf("exit %d\n%s", shown.Code, shown.Stdout)
	}
}

func TestCtrlCAtThePrompt(t *testing.T) {
	s := newSite(t)
	terminal := s.AtTerminal(s.args(`get yes.test`, "run", "--ask", "--ask-timeout", "1h")...)
	terminal.Await("[y/N] ").Type("\x03")
	if shown := terminal.Wait(); shown.Code != 1 || !strings.Contains(shown.Stdout, "cancelled") || s.hits.Load() != 0 {
		t.Errorf("exit %d\n%s", shown.Code, shown.Stdout)
	}
}
