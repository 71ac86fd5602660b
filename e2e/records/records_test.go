package records_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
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

func TestACutSummaryHoldsNoStartOfASecret(t *testing.T) {
	u := newUser(t)
	run := u.Run(u.args(`echo '{"type":"tool","input":"`+strings.Repeat(".", 2030)+`'$MY_TOKEN'"}'; echo | answer`, "--env", "MY_TOKEN=not-a-real-key-0123456789")...)
	transcript := u.Must("show", "--transcript", run.Want(event.Success, "").ID)
	inOrder(t, transcript, "...…")
	assert.Lacks(t, run.Stdout+transcript, "not-a-real")
}

func TestABlockedRunKeepsItsWorkAndResumes(t *testing.T) {
	u := newUser(t)
	run := u.Run(u.args(`echo half >work; echo "I need $MY_TOKEN and `+u.Repo+`" >$PADDOCK_BLOCKED_FILE; echo | answer`, "--env", "MY_TOKEN=not-a-real-key")...)
	if result := run.Want(event.Failure, event.ReasonBlocked).Result; result.Detail != "I need [redacted] and [repo]" || result.Retryable || result.CredentialClass != event.CredentialNone {
		t.Errorf("got %+v", result)
	}
	inOrder(t, run.Diff(), "+half\n")
	assert.Lacks(t, run.Diff(), "I need")
	if _, got := u.output(`cat work`, "--resume", run.ID); got != "half\n" {
		t.Errorf("the resume found %q", got)
	}
}

func TestTheBlockedFileIsHostile(t *testing.T) {
	u := newUser(t)
	for _, c := range [][2]string{
		{"ln -s " + u.Write(u.Home, "private", "PRIVATE"), "did not say why"},
		{"mkfifo", "did not say why"},
		{"yes | head -c 5000000 >", "y\n [cut]"},
	} {
		run := u.Run(u.args(c[0]+` $PADDOCK_BLOCKED_FILE; exit 3`)...).Want(event.Failure, event.ReasonBlocked)
		if detail := run.Result.Detail; !strings.HasSuffix(detail, c[1]) || len(detail) > 4200 {
			t.Errorf("%s: %d bytes, %.80q", c[0], len(detail), detail)
		}
	}
}

func TestPaddocksOwnStopComesBeforeBlocked(t *testing.T) {
	u := newUser(t)
	run := u.Start(u.args(`echo stuck >$PADDOCK_BLOCKED_FILE; say ready; exec sleep 600`)...)
	u.Must("cancel", run.Await(`"text":"ready"`).RunID)
	result := run.Wait().Want(event.Cancelled, event.ReasonCancelled).Result
	if !slices.ContainsFunc(result.Artifacts, func(a event.Artifact) bool { return a.Ref == "report" }) {
		t.Errorf("a cancelled run has no report\n%s", run)
	}
}

func TestALoginIsASubscription(t *testing.T) {
	u := newUser(t)
	u.Write(u.Home, ".agent/login.json", "{}")
	adapter := u.Shell("  auth: {default: subscription, modes: {subscription: {credential_paths: [~/.agent/login.json]}}}")
	if result := u.Run(adapter, "finish ok").Want(event.Success, "").Result; result.CredentialClass != event.CredentialSubscription || result.Brokered {
		t.Errorf("got %+v", result)
	}
}

func TestTheResultSaysWhetherTheKeyWasBrokered(t *testing.T) {
	u := newUser(t)
	u.Env["MODEL_KEY"] = "not-a-real-key"
	adapter := u.Shell(`  config: {base_url: {}}
  auth:
    modes:
      api_key:
        env: {MODEL_KEY: "{credential.model_provider}", MODEL_URL: "{config.base_url}"}
        broker: {upstream: "https://provider.test", header: x-api-key, routes: [{path: /v1/messages, format: anthropic-messages}]}`)
	for _, brokered := range []bool{true, false} {
		result := u.Run(fmt.Sprint("--no-broker=", !brokered), adapter, "finish ok").Want(event.Success, "").Result
		if result.CredentialClass != event.CredentialAPIKey || result.Brokered != brokered {
			t.Errorf("want an API key, brokered: %v; got %+v", brokered, result)
		}
	}
}
