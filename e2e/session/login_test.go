package session_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

const (
	key       = "key-0123456789abcdef"
	oldToken  = "old-token-0123456789"
	newToken  = "new-token-0123456789"
	loginFile = ".agent/login.json"
	auth      = `  auth:
    default: subscription
    modes:
      api_key:
        env: {AGENT_KEY: "{credential.model_provider}"}
      subscription:
        credential_paths: [~/.agent/login.json]
        write_back: [{path: ~/.agent/login.json, same: [user.id]}]
`
)

func login(account, token string) string {
	return fmt.Sprintf(`{"user":{"id":%q},"refresh_token":%q}`, account, token)
}

func rewrite(content string) string {
	return fmt.Sprintf("printf %%s '%s' > ~/%s; ", content, loginFile)
}

func wantLogin(t *testing.T, w *world.World, want string) {
	t.Helper()
	if got, err := os.ReadFile(filepath.Join(w.Home, loginFile)); string(got) != want {
		t.Errorf("the user's login is %s (%v), want %s", got, err, want)
	}
}

func TestRefreshedLoginGoesBack(t *testing.T) {
	w, adapter := newAgent(t, auth)
	// Kept elsewhere and linked, as a dotfile manager would.
	target := w.Write(w.Home, "dotfiles/login.json", login("me", oldToken))
	w.Write(w.Home, ".agent/settings", "mine")
	if err := os.Symlink(target, filepath.Join(w.Home, loginFile)); err != nil {
		t.Fatal(err)
	}
	run := succeed(t, w.Run(adapter, rewrite(login("me", newToken))+`echo theirs > ~/.agent/settings; touch ~/.profile; cp ~/`+loginFile+` leak; finish ok`), "ok")
	wantLogin(t, w, login("me", newToken))
	settings, _ := os.ReadFile(filepath.Join(w.Home, ".agent/settings"))
	names, _ := filepath.Glob(filepath.Join(w.Home, "*"))
	if _, err := os.Readlink(filepath.Join(w.Home, loginFile)); err != nil || string(settings) != "mine" || len(names) != 2 {
		t.Errorf("more than the login changed: link %v, settings %q, home %q", err, settings, names)
	}
	if !run.Warned("holds one of this run's secrets") {
		t.Errorf("the new token in the diff went unnoticed\n%s", run)
	}
}

func TestUnsafeLoginStaysInside(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ script, warning string }{
		"another account": {rewrite(login("them", newToken)), "user.id is not the same"},
		"no account":      {rewrite(`{"refresh_token":"x"}`), "user.id is not the same"},
		"cut short":       {rewrite(`{"user":{"id":"me"},"refr`), "valid JSON"},
		"two accounts":    {rewrite(`{"user":{"id":"me"},"\u0075ser":{"id":"them"}}`), "valid JSON"},
		"a link":          {"cp ~/" + loginFile + " ~/x; ln -sf ../x ~/" + loginFile + "; ", "not copied back"},
		"a fifo":          {"rm ~/" + loginFile + "; mkfifo ~/" + loginFile + "; ", "not copied back"},
		"huge":            {"head -c 1000000 /dev/zero | tr '\\0' ' ' >> ~/" + loginFile + "; ", "too large"},
	} {
		t.Run(name, func(t *testing.T) {
			w, adapter := newAgent(t, auth)
			w.Write(w.Home, loginFile, login("me", oldToken))
			if run := succeed(t, w.Run(adapter, c.script+"finish ok"), "ok"); !run.Warned(c.warning) {
				t.Errorf("want a warning with %q\n%s", c.warning, run)
			}
			wantLogin(t, w, login("me", oldToken))
		})
	}
}

func TestLoginGoesBackAfterThePluginIsKilled(t *testing.T) {
	w, adapter := newAgent(t, auth)
	w.Write(w.Home, loginFile, login("me", oldToken))
	run := w.Start(adapter, rewrite(login("me", newToken))+"say ready; sleep 600")
	run.Await("ready")
	run.KillPlugin().Wait().Want(event.Failure, event.ReasonPluginLost)
	wantLogin(t, w, login("me", newToken))
}

func TestTokenMadeDuringTheRunIsHidden(t *testing.T) {
	t.Parallel()
	unmarked, _, _ := strings.Cut(auth, "        write_back")
	for name, auth := range map[string]string{"marked": auth, "unmarked": unmarked} {
		t.Run(name, func(t *testing.T) {
			w, adapter := newAgent(t, auth)
			w.Write(w.Home, loginFile, login("me", oldToken))
			run := succeed(t, w.Run(adapter, "true\n"+rewrite(login("me", newToken))+
				`say `+newToken+`; echo retrying `+newToken+` >&2; cp ~/`+loginFile+` ~/.agent/sessions/$1; finish ok`), "ok")
			assert.Nowhere(t, filepath.Join(w.State, "runs"), newToken)
			assert.Nowhere(t, filepath.Join(w.State, "sessions", run.ID, "home"), newToken)
		})
	}
}

func TestHarnessCannotHideEgressInItsLogin(t *testing.T) {
	w, adapter := newAgent(t, auth)
	w.Write(w.Home, loginFile, login("me", oldToken))
	const host = "a-long-name.blocked.test"
	run := w.Start(adapter, rewrite(login("me", host))+`say ready; sleep 1; wget -q http://`+host+`/; finish ok`)
	if egress := world.Bodies[*event.Egress](run.Wait()); len(egress) != 1 || egress[0].Host != host {
		t.Errorf("want the host by its name\n%s", run)
	}
}
