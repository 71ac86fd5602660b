//go:build linux

package faults

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

const (
	secret = "refresh-token-4f1d9c27b6e0"
	// agent gives the shell a login and a conversation. $0 is "new" or "resume".
	agent = `  resume: {new_arg: [new, "{session.id}"], arg: [resume, "{resume.token}"], paths: [~/.agent]}
  auth:
    default: subscription
    modes:
      subscription: {credential_paths: [~/.agent/login.json]}`
)

// Pieces of tasks.
const (
	// edit also spreads the login about, as a careless harness would.
	edit = `echo edited > work.txt; echo remembered > ~/.agent/talk; tee /tmp/copy ~/.agent/copy < ~/.agent/login.json >&2; `
	// pause lasts until the test calls proceed.
	pause = `until [ -e /gate/proceed ]; do sleep 0.2; done; `
)

// user is a world with a login, whose engine is behind a relay.
type user struct {
	*world.World
	t     *testing.T
	gate  string // a directory that the sandbox sees
	relay *relay
}

func newUser(t *testing.T) *user {
	t.Helper()
	u := &user{World: world.New(t), t: t, gate: testrig.TempDir(t)}
	u.Write(u.Home, ".agent/login.json", `{"refresh_token":"`+secret+`"}`)
	u.useEngine(u.Engine.Host)
	return u
}

func (u *user) useEngine(host string) {
	u.Engine.Host = host
	u.relay = newRelay(u.t, u.Engine.Socket())
	u.UseHost("unix://" + u.relay.socket)
}

// approve takes the sandbox's image or build. The harness runs only the last line of its prompt that calls finish.
func (u *user) approve(source string) {
	u.Adapter = u.Approve(u.ShellYAML(agent, "$(cat)", "$(grep 'finish ' | tail -n 1)", "image: "+u.Image(), source))
}

// args approves the plain adapter if there is none yet.
func (u *user) args(task string, flags ...string) []string {
	if u.Adapter == "" {
		u.approve("image: " + u.Image())
	}
	return append(flags, "--mount", u.gate+":/gate", u.Adapter, task)
}

func (u *user) proceed() { u.Write(u.gate, "proceed", "") }

// onlyRun is for a run that may have printed nothing yet.
func (u *user) onlyRun() string {
	u.t.Helper()
	runs, err := os.ReadDir(filepath.Join(u.State, "runs"))
	if err != nil || len(runs) != 1 {
		u.t.Fatalf("want one run, got %v, %v", runs, err)
	}
	return runs[0].Name()
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}
