package records_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

func TestRecordsHoldNoHostPathOrCredential(t *testing.T) {
	t.Parallel()
	for _, dies := range []bool{false, true} {
		t.Run(fmt.Sprint("plugin dies: ", dies), func(t *testing.T) {
			u := newUser(t)
			mount, token := testrig.TempDir(t), "ghp_"+strings.Repeat("x", 36)
			input := u.Write(testrig.TempDir(t), "in", "")
			private := []string{u.Home, u.Repo, u.State, mount, input, token, "not-a-real-key"}
			script := fmt.Sprintf(`echo '{"type":"tool","id":"1","input":"%s"}'; echo '{"type":"tool","id":"1","status":"error"}'; say %[1]s ready; `, strings.Join(private, " "))
			ending := map[bool]string{true: "sleep 600", false: fmt.Sprintf(`echo '{"type":"done","text":"%s ready"}'`, strings.Join(private, " "))}[dies]
			run := u.Start(u.args(script+ending, "--mount", mount+":/data", "--input", "k="+input, "--credential-env", "MY_KEY", "--env", "MY_KEY=not-a-real-key")...)
			if dies {
				run.Await(" ready")
				run.KillPlugin()
			}
			run.Wait()
			const cleaned = "[home] [repo] [state] [mount] [input] [redacted] [redacted]"
			report, transcript := u.Must("show", "--report", run.ID), u.Must("show", "--transcript", run.ID)
			inOrder(t, report, `"summary": "`+cleaned+` ready"`, `"messages": 1`, `"tool_calls": 1`, `"tool_errors": 1`)
			inOrder(t, transcript, `"tool_call"`, cleaned, `"status": "error"`, `"message"`, cleaned)
			assert.Lacks(t, report+transcript, private...)
			inOrder(t, u.Must("show", "--json", run.ID), `"ref":"report"`, `"ref":"transcript"`, `"credential_class":"api_key"`)
		})
	}
}
