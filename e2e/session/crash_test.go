package session_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

func TestSecretsAreKnownAfterThePluginIsKilled(t *testing.T) {
	t.Parallel()
	for mode, secret := range map[string]string{"api_key": key, "subscription": oldToken} {
		t.Run(mode, func(t *testing.T) {
			w, adapter := newAgent(t, auth)
			w.Env["AGENT_KEY"] = key
			w.Write(w.Home, loginFile, login("me", oldToken))
			run := w.Start("--auth", mode, adapter, `(env; cat ~/`+loginFile+`) | tee leak > ~/.agent/sessions/$1; say ready; sleep 600`)
			run.Await("ready")
			if mode == "api_key" {
				own, _ := os.ReadFile(filepath.Join(w.State, "runs", run.ID, "fingerprints"))
				if strings.Contains(string(own), key) {
					t.Error("paddock itself wrote the key to disk")
				}
			}
			if !run.KillPlugin().Wait().Want(event.Failure, event.ReasonPluginLost).Warned("holds one of this run's secrets") {
				t.Errorf("the secret in the diff went unnoticed\n%s", run)
			}
			assert.Nowhere(t, filepath.Join(w.State, "sessions", run.ID, "home"), secret)
		})
	}
}

func TestCrashBeforeLaunchKeepsTheConversation(t *testing.T) {
	w, adapter := newAgent(t, "")
	succeed(t, w.Run(adapter, `echo hello | tee ~/.agent/sessions/$1 > ~/.agent/index; finish ok`), "ok")
	// The home is left as a crash in the middle of filling it would leave it.
	run := w.Start("--resume", "last", "--setup", `rm ~/.agent/sessions/*; echo $((6*7))ready; sleep 600`, adapter, "finish no")
	run.Await("42ready")
	run.KillPlugin().Wait().Want(event.Failure, event.ReasonPluginLost)
	succeed(t, w.Run("--resume", "last", adapter, `finish $(cat ~/.agent/sessions/$1)`), "hello")
}

func TestNextRunGetsTheLoginOfADeadPlugin(t *testing.T) {
	w, adapter := newAgent(t, auth)
	w.Write(w.Home, loginFile, login("me", oldToken))
	run := w.Start(adapter, rewrite(login("me", newToken))+"say ready; sleep 600")
	run.Await("ready")
	// Holding the lock on the login's directory keeps the write-back from winning by luck.
	lock := flock.New(filepath.Join(w.Home, ".agent"), flock.SetFlag(os.O_RDONLY))
	if err := lock.Lock(); err != nil {
		t.Fatal(err)
	}
	run.Crash()
	time.AfterFunc(3*time.Second, func() { _ = lock.Close() })
	succeed(t, w.Run(adapter, `finish $(grep -c new-token ~/`+loginFile+`)`), "1")
}
