//go:build linux

package faults

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
	"github.com/paddock-run/paddock/internal/testrig/world"
)

// replay follows a run to its one result, and holds seq to having no gap.
func replay(t *testing.T, client world.Client, id string, from uint64) (events []event.Event) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testrig.HangTime)
	defer cancel()
	for e, err := range client.Events(ctx, id, from) {
		if assert.NoError(t, err); e.Seq != from+uint64(len(events)) {
			t.Fatalf("seq %d follows %d events from %d", e.Seq, len(events), from)
		}
		events = append(events, e)
	}
	return events
}

// ending is what a run must have come to.
type ending struct {
	status event.Status
	reason event.Reason
	edited bool // work.txt was written
	talked bool // by a harness, which has a conversation
}

// check starts paddock once more, and holds what is then left to every promise.
func (u *user) check(id string, want ending) {
	t := u.t
	t.Helper()
	client := u.Client()
	events := replay(t, client, id, 1)
	last, _ := events[len(events)-1].MarshalJSON()
	if result, _ := events[len(events)-1].Body.(*event.Result); result == nil || result.Status != want.status || result.Reason != want.reason {
		t.Errorf("want %s %s, got %.1500s", want.status, want.reason, last)
	}
	stored, err := os.ReadFile(filepath.Join(u.State, "runs", id, "events.jsonl"))
	if assert.NoError(t, err); bytes.Count(stored, []byte("\n")) != len(events) {
		t.Error("something follows the result")
	}
	var diff strings.Builder
	if err := client.Diff(t.Context(), id, &diff); want.edited && (err != nil || !strings.Contains(diff.String(), "+edited")) {
		t.Errorf("the diff lacks the edit: %v\n%s", err, &diff)
	}
	client.Close()
	if u.HasContainer(id) || len(processesOf(id)) > 0 {
		t.Errorf("the container is left, with the processes %v", processesOf(id))
	}
	if found := u.filesWithSecret(); len(found) > 0 {
		t.Errorf("the secret is in %q", found)
	}
	if found := u.litter(); len(found) > 0 {
		t.Errorf("left behind: %q", found)
	}
	if want.edited {
		answer := map[bool]string{false: "new edited", true: "resume edited remembered"}[want.talked]
		resumed := u.Run(u.args(`finish $0 $(cat work.txt ~/.agent/talk)`, "--resume", id)...).Want(event.Success, "")
		if resumed.Result.Output != answer {
			t.Errorf("the resume found %q, want %q", resumed.Result.Output, answer)
		}
	}
}

func (u *user) filesWithSecret() (found []string) {
	for _, dir := range []string{u.State, u.Env["TMPDIR"]} {
		assert.NoError(u.t, filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				if data, _ := os.ReadFile(name); bytes.Contains(data, []byte(secret)) {
					found = append(found, name)
				}
			}
			return err
		}))
	}
	return found
}

// litter lists what only a live run may have.
func (u *user) litter() []string {
	found, _ := fs.Glob(os.DirFS(u.Env["TMPDIR"]), "*")
	for _, pattern := range []string{
		"active/*", "tmp/*", "locks/*.lock", "cache/tmp-*", "work/*/collect-*", "runs/*/sandbox", "runs/*/fingerprints", "runs/*/*.part", "runs/*/*.reserve",
	} {
		names, _ := fs.Glob(os.DirFS(u.State), pattern)
		found = append(found, names...)
	}
	return found
}

// processesOf finds a run's processes by their mounts, whose sources may have been renamed or deleted.
func processesOf(id string) []int { return processesWith("mountinfo", id+"/sandbox/") }

func processesWith(file, text string) (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file)); bytes.Contains(data, []byte(text)) {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

// wantNothingAtRisk is for a fault that paddock must deal with at once.
func (u *user) wantNothingAtRisk() {
	u.t.Helper()
	if pids, files := processesOf(u.onlyRun()), u.filesWithSecret(); len(pids)+len(files) > 0 {
		u.t.Errorf("left until paddock next starts: the processes %v, and the secret in %q", pids, files)
	}
}
