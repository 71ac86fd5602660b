package engine

import (
	"fmt"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

const (
	oldToken  = "old-token-0123456789"
	newToken  = "new-token-0123456789"
	loginFile = ".agent/login.json"
	// auth continues an adapter's spec.
	auth = `  auth:
    default: subscription
    modes:
      api_key:
        env: {AGENT_KEY: "{credential.model_provider}"}
      subscription:
        credential_paths: [~/.agent/login.json]
        write_back: [{path: ~/.agent/login.json, same: [user.id]}]
`
)

func login(token string) string { return fmt.Sprintf(`{"user":{"id":"me"},"refresh_token":%q}`, token) }

// refresh is the start of a script that puts a new token in the login.
func refresh(token string) string {
	return fmt.Sprintf("printf %%s '%s' > ~/%s; ", login(token), loginFile)
}

// newLoggedIn is an agent whose user has a login with oldToken.
func newLoggedIn(t *testing.T) *rig {
	u := newRigFor(t, agent+auth)
	u.Write(u.Home, loginFile, login(oldToken))
	return u
}

func TestOnlyTheChosenModeContributes(t *testing.T) {
	u := newRigFor(t, agent+auth)
	const look = `finish key=${AGENT_KEY:+set} $(ls ~/.agent)`
	missing := u.run(look).wantUnlaunched(event.ReasonAuth)
	assert.Contains(t, missing.result.Detail, "set AGENT_KEY", "~/"+loginFile)

	u.Write(u.Home, loginFile, login(oldToken))
	u.Write(u.Home, ".agent/history", "not named")
	u.run(look).wantOutput("key= login.json sessions")
	u.run(look, with(`"auth": "api_key"`)).wantUnlaunched(event.ReasonAuth)

	u.variables["AGENT_KEY"] = key
	u.run(look).wantOutput("key=set sessions")
	u.run(look, with(`"auth": "subscription"`)).wantOutput("key= login.json sessions")
}

func TestALoginIsASubscription(t *testing.T) {
	if result := newLoggedIn(t).run("finish ok").wantOutput("ok").result; result.CredentialClass != event.CredentialSubscription || result.Brokered {
		t.Errorf("got %+v", result)
	}
}

func TestParallelRunsOnOneLogin(t *testing.T) {
	u := newLoggedIn(t)
	slow := u.start(refresh("slow-token-0123456789") + "say ready; sleep 600")
	slow.await(ready)
	u.run(refresh(newToken) + "finish ok").wantOutput("ok").wantWarning("use an API key")
	assert.Equal(t, slow.cancel().wantWarning("your own copy changed").warned("use an API key"), false, "the first run was warned")
	assert.Equal(t, assert.Read(t, u.Home, loginFile), login(newToken))
}
