package engine

import (
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/internal/backend"
	"github.com/paddock-run/paddock/engine/internal/collect"
	"github.com/paddock-run/paddock/engine/internal/job"
	"github.com/paddock-run/paddock/internal/state/runstore"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

// crash carries out a run up to the removal of its container, where its owner stops dead and lets go of it.
func (u *rig) crash(task string, edits ...edit) (id string) {
	u.t.Helper()
	j := u.job(task, edits...)
	u.runtime.OnRemove = func() error { runtime.Goexit(); return nil }
	var owner sync.WaitGroup
	owner.Go(func() { j.Do(job.Harness) })
	owner.Wait()
	u.runtime.OnRemove = nil
	assert.NoError(u.t, j.Events.Journal.Close())
	return j.Events.Journal.ID
}

// logged replaces the engine with one that logs all it can. The function shuts it down, and returns the log.
func (u *rig) logged() (read func() string) {
	var log strings.Builder
	e := u.newEngine(Config{Logger: hclog.New(&hclog.LoggerOptions{Output: &log, Level: hclog.Trace})})
	u.engine = e
	return func() string {
		e.Shutdown()
		return log.String()
	}
}

func TestACrashedRunIsCollectedAsALiveOneIs(t *testing.T) {
	u := newLoggedIn(t)
	task := refresh(newToken) + `echo work >work.txt; cp ~/` + loginFile + ` leak; echo hello >~/.agent/sessions/$1; total 100; say ` + u.Repo + `; finish ok`
	live := u.run(task).wantOutput("ok")
	u.Write(u.Home, loginFile, login(oldToken))
	id := u.crash(task)
	assert.Equal(t, assert.Read(t, u.Home, loginFile), login(oldToken), "the login before the recovery")
	assert.Equal(t, u.runtime.Container(backend.ContainerName(id)) != nil, true, "the crash left its container")

	u.engine = u.newEngine(Config{})
	crashed := u.follow(id).want(event.Failure, event.ReasonPluginLost).wantWarning("holds one of this run's secrets")
	assert.Equal(t, crashed.diff(), live.diff())
	got := crashed.result
	if !reflect.DeepEqual(got.Changes, live.result.Changes) || !reflect.DeepEqual(got.Artifacts, live.result.Artifacts) ||
		!got.Retryable || !got.Usage.Partial || got.Usage.InputTokens != 100 || got.SessionID == "" || got.CredentialClass != event.CredentialSubscription {
		t.Errorf("live:\n%s\ncrashed:\n%s", live, crashed)
	}
	assert.Contains(t, crashed.artifact(collect.RefTranscript), "[repo]")
	assert.Equal(t, assert.Read(t, u.Home, loginFile), login(newToken))
	resumed := u.run(`total 150; finish $0 $(cat work.txt ~/.agent/sessions/$1)`, resuming(id)).wantOutput("resume work hello")
	assert.Equal(t, resumed.result.Usage.InputTokens, 50, "new tokens")
}

func TestARecoveryKnowsASecretThatWasNeverStored(t *testing.T) {
	u := newRigFor(t, agent+auth)
	u.variables["AGENT_KEY"] = key
	id := u.crash(`echo $AGENT_KEY | tee leak >~/.agent/sessions/$1; finish ok`)
	u.newEngine(Config{}).Tidy()
	u.wantEmpty("active")
	u.follow(id).want(event.Failure, event.ReasonPluginLost).wantWarning("holds one of this run's secrets")
	assert.Nowhere(t, filepath.Join(u.State, "sessions"), key)
}

func TestARunThatCrashedBeforeItsCheckoutIsMadeUpForByAResume(t *testing.T) {
	u := newRigFor(t, agent)
	j := u.job(`echo first >log.txt`)
	assert.NoError(t, j.Events.Journal.Close())
	crashed := u.follow(j.Events.Journal.ID).wantUnlaunched(event.ReasonPluginLost)
	u.Write(u.Repo, "README.md", "moved on\n")
	testrig.Git(t, u.Repo, "commit", "-qam", "Move on")
	u.run(`finish $(cat log.txt README.md)`, resuming(crashed.id)).wantOutput("first # Project").wantWarning("that run's task")
}

func TestAFailedRecoveryIsLoggedWithNoSecret(t *testing.T) {
	t.Parallel()
	for want, breakRecovery := range map[string]func(u *rig, id string){
		"recovery failed": func(u *rig, id string) {
			active := filepath.Join(u.State, "active", id)
			assert.NoError(u.t, os.Remove(active), os.Symlink(active, active)) // which not even root can open
		},
		"recovery panicked": func(u *rig, _ string) {
			var once sync.Once
			u.runtime.OnRemove = func() error { once.Do(func() { panic("a bug near " + key) }); return nil }
		},
		"recovery made no diff": func(u *rig, id string) {
			u.Write(filepath.Join(u.State, "runs", id, runstore.PatchFile), "in the way", "")
		},
	} {
		t.Run(want, func(t *testing.T) {
			u := newRigFor(t, agent+auth)
			u.variables["AGENT_KEY"] = key
			id := u.crash(`touch $AGENT_KEY; echo $AGENT_KEY >>README.md; finish ok`)
			breakRecovery(u, id)
			log := u.logged()
			u.engine.Tidy()
			assert.Contains(t, log(), "[ERROR] "+want+": run="+id)
			assert.Lacks(t, log(), key)
		})
	}
}

func TestTheLogFollowsARunAndQuotesNothingOfIt(t *testing.T) {
	u := newRig(t, "")
	log := u.logged()
	run := u.run("finish private-task", with(`"env": {"MY_TOKEN": %q}, "setup": ["echo private-setup %[1]s; false"]`, key)).want(event.Failure, event.ReasonSetup)
	inOrder(t, log(), "run started: run="+run.id, "phase=setup", "failed=true", "run ended: run="+run.id+" status=failure reason=setup")
	assert.Lacks(t, log(), key, "private-")
}
