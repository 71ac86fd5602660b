package session_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

func wantRefusal(t *testing.T, run *world.Run, text string) {
	t.Helper()
	if run.Code != 2 || !strings.Contains(run.Stderr, text) {
		t.Errorf("exit %d, want 2 and %q\n%s", run.Code, text, run)
	}
}

func TestResumeInAWorkdirSparesTheUsersRepositories(t *testing.T) {
	w, adapter := newAgent(t, "")
	testrig.Git(t, w.Repo, "init", "old")
	first := succeed(t, w.Run("--workdir", w.Repo, adapter, `echo one > a; touch ~/.agent/sessions/$1; finish ok`), "ok")
	if second := succeed(t, w.Run("--resume", first.ID, adapter, `echo two > b; finish $0 $(cat a)`), "resume one"); second.Result.Changes.Files != 2 {
		t.Errorf("want both runs' files in the diff\n%s", second)
	}

	testrig.Git(t, w.Repo, "init", "new")
	wantRefusal(t, w.Run("--resume", first.ID, adapter, `finish no`), "new/.git")
	if _, err := os.Stat(filepath.Join(w.Repo, "new/.git/HEAD")); err != nil {
		t.Fatalf("the user's repository was taken away: %v", err)
	}
	if err := os.RemoveAll(filepath.Join(w.Repo, "old")); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(filepath.Join(w.Repo, "new"), filepath.Join(w.Repo, "old")); err != nil {
		t.Fatal(err)
	}
	wantRefusal(t, w.Run("--resume", first.ID, adapter, `finish no`), "old/.git")
	if err := os.RemoveAll(filepath.Join(w.Repo, "old")); err != nil {
		t.Fatal(err)
	}
	wantRefusal(t, w.Run("--resume", first.ID, adapter, `finish no`), "old/.git")
}

func TestResumeWithASubmodule(t *testing.T) {
	w, adapter := newAgent(t, "")
	testrig.Git(t, w.Repo, "-c", "protocol.file.allow=always", "submodule", "add", testrig.NewRepo(t, map[string]string{"lib": "base\n"}), "sub")
	testrig.Git(t, w.Repo, "commit", "-m", "Add a submodule")
	succeed(t, w.Run(adapter, `echo one >> sub/lib; finish ok`), "ok")
	if diff := succeed(t, w.Run("--resume", "last", adapter, `echo two >> sub/lib; finish ok`), "ok").Diff(); !strings.Contains(diff, " base\n+one\n+two\n") {
		t.Errorf("want both runs' lines:\n%s", diff)
	}
}

func TestResumeOfAResumeThatLaunchedNothing(t *testing.T) {
	w, adapter := newAgent(t, "")
	succeed(t, w.Run(adapter, `touch ~/.agent/sessions/$1; finish ok`), "ok")
	w.Run("--resume", "last", "--setup", "false", adapter, "finish no").Want(event.Failure, event.ReasonSetup)
	if run := succeed(t, w.Run("--resume", "last", adapter, `finish $0`), "resume"); run.Warned("resumed before") {
		t.Errorf("the newest run was said to have been resumed\n%s", run)
	}
}

func TestResumeAsksForConfigThatHeldASecret(t *testing.T) {
	w, adapter := newAgent(t, "")
	const setting = "model=https://me:long-password@gateway.test"
	first := succeed(t, w.Run("--config", setting, adapter, `finish ok`), "ok")
	assert.Nowhere(t, filepath.Join(w.State, "runs"), "long-password")
	wantRefusal(t, w.Run("--resume", first.ID, adapter, `finish no`), "--config model=")
	succeed(t, w.Run("--resume", first.ID, "--config", setting, adapter, `finish ok`), "ok")
}

func TestUsageFromAReportKeepsTheRawStreamsCount(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	adapter := w.Approve(strings.Replace(fmt.Sprintf(agent, testrig.BusyboxImage(t), `  report:
    format: json
    event_map: [{emit: [{event: usage, with: {input_tokens: $.input, running_total: session}}]}]
`), "env: {", `env: {REPORT: "{report.path}", `, 1))
	const twentyMB = `touch ~/.agent/sessions/$1; head -c 20000000 /dev/zero; echo; echo '{"input":%d}' > $REPORT; finish ok`
	succeed(t, w.Run(adapter, fmt.Sprintf(twentyMB, 100)), "ok")
	if run := w.Run("--resume", "last", adapter, fmt.Sprintf(twentyMB, 130)); !run.Warned("32 MB") || run.Result.Usage.InputTokens != 30 {
		t.Errorf("want the cap reached, and 30 new tokens: %+v", run.Result)
	}
}
