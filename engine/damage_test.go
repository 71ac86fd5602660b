package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/paddock-run/paddock/container"
	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/internal/collect"
	"github.com/paddock-run/paddock/engine/internal/origin"
	"github.com/paddock-run/paddock/engine/internal/plan"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/git/worktree"
	"github.com/paddock-run/paddock/internal/state/runstore"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

// damages are the ways in which a file goes bad. A directory stands for an unreadable file, since root can read any mode.
var damages = map[string]func(name string, data []byte) error{
	"empty":   func(name string, _ []byte) error { return os.Truncate(name, 0) },
	"cut":     func(name string, data []byte) error { return os.Truncate(name, int64(len(data)/2)) },
	"missing": func(name string, _ []byte) error { return os.Remove(name) },
	"other":   func(name string, _ []byte) error { return os.WriteFile(name, []byte("{}\n"), 0o600) },
	"garbled": func(name string, data []byte) error {
		clear(data[len(data)/8 : len(data)*7/8])
		return os.WriteFile(name, data, 0o600)
	},
	"unreadable": func(name string, _ []byte) error { return errors.Join(os.Remove(name), os.Mkdir(name, 0o700)) },
}

// storedRig is an engine whose runs are made with no harness: the test edits the files, and a recovery saves them.
type storedRig struct {
	*Engine
	t *testing.T
}

func newStoredRig(t *testing.T) storedRig {
	e, err := New(Config{StateDir: filepath.Join(testrig.TempDir(t), "state")})
	assert.NoError(t, err)
	t.Cleanup(e.Shutdown)
	return storedRig{e, t}
}

// crash leaves a run, or a resume of parent, that wrote the file and whose owner then died.
func (s storedRig) crash(parent *runstore.Run, source worktree.Source, file string) *runstore.Run {
	s.t.Helper()
	var record runstore.Record
	if parent != nil {
		record.Parent, record.Workspace = parent.ID, parent.Workspace
	}
	journal, err := s.history.Store.Create(record)
	assert.NoError(s.t, err)
	workspace, err := worktree.Open(journal.WorkspaceDir())
	if parent == nil {
		workspace, err = worktree.Create(s.t.Context(), source, worktree.Options{Dir: journal.WorkspaceDir(), CacheDir: s.history.Store.Path("cache"), OnHost: true})
	}
	assert.NoError(s.t, err)
	for _, name := range []string{file, file + "2"} {
		assert.NoError(s.t, os.WriteFile(filepath.Join(workspace.Root(), name), []byte(name+"\n"), 0o644))
	}
	if parent != nil {
		testrig.Git(s.t, workspace.Root(), "mv", "README", "renamed")
	}
	if source.Workdir == "" {
		testrig.Git(s.t, workspace.Root(), "add", file)
		testrig.Git(s.t, workspace.Root(), "commit", "--quiet", "--message", file)
	}
	assert.NoError(s.t, origin.Origin{}.Save(journal.Run), os.WriteFile(journal.Path("fingerprints"), []byte("null"), 0o600),
		journal.SaveSession(runstore.Session{Latest: journal.ID, LatestCreated: journal.Created}),
		journal.Append(event.FromPaddock, &event.Started{}), journal.Append(event.FromHarness, &event.Message{Text: "working"}), journal.Close())
	return journal.Run
}

func (s storedRig) run(parent *runstore.Run, source worktree.Source, file string) *runstore.Run {
	s.t.Helper()
	run := s.crash(parent, source, file)
	_, err := s.history.Find(run.ID) // which recovers it
	assert.NoError(s.t, err)
	return run
}

func repoSource(t *testing.T) worktree.Source {
	source, err := worktree.Resolve(t.Context(), testrig.NewRepo(t, map[string]string{"README": "base\n"}), "", "")
	assert.NoError(t, err)
	return source
}

// damaged returns a copy of the state directory in which one file has gone bad.
func (s storedRig) damaged(t *testing.T, file, how string) storedRig {
	t.Helper()
	dir := filepath.Join(testrig.TempDir(t), "state")
	assert.NoError(t, os.CopyFS(dir, os.DirFS(s.config.StateDir)))
	name := filepath.Join(dir, strings.TrimPrefix(file, s.config.StateDir))
	assert.NoError(t, damages[how](name, []byte(assert.Read(t, name))))
	e, err := New(Config{StateDir: dir})
	assert.NoError(t, err)
	t.Cleanup(e.Shutdown)
	return storedRig{e, t}
}

func (s storedRig) eachDamage(file string, check func(s storedRig)) {
	for how := range damages {
		s.t.Run(filepath.Base(file)+" "+how, func(t *testing.T) { check(s.damaged(t, file, how)) })
	}
}

func (s storedRig) artifact(name, ref string) (string, error) {
	var content strings.Builder
	err := s.Artifact(name, ref, &content)
	return content.String(), err
}

func (s storedRig) wantArtifact(name, ref, want string) {
	s.t.Helper()
	got, err := s.artifact(name, ref)
	assert.NoError(s.t, err)
	assert.Equal(s.t, got, want)
}

func (s storedRig) wantDamaged(run *runstore.Run, err error) {
	s.t.Helper()
	if err == nil {
		s.t.Fatal("the damage went unnoticed")
	}
	assert.Contains(s.t, err.Error(), "run "+run.ID+" is damaged", "`paddock rm "+run.ID+"`")
}

func (s storedRig) wantRefused(run *runstore.Run, ref string) {
	s.t.Helper()
	got, err := s.artifact(run.ID, ref)
	s.wantDamaged(run, err)
	assert.Equal(s.t, got, "")
}

func (s storedRig) list() []request.RunInfo {
	s.t.Helper()
	infos, err := s.Runs("", nil)
	assert.NoError(s.t, err)
	return infos
}

// prune returns a line for each thing that is reported.
func (s storedRig) prune(cutoff time.Time) (report string) {
	s.t.Helper()
	assert.NoError(s.t, s.Prune(s.t.Context(), PruneOptions{Cutoff: cutoff, Report: func(p Pruned) { report += p.Kind + " " + p.Name + " " + p.Kept + "\n" }}))
	return report
}

func (s storedRig) wantEmpty(dirs ...string) {
	s.t.Helper()
	for _, dir := range dirs {
		if left, _ := os.ReadDir(s.history.Store.Path(dir)); len(left) > 0 {
			s.t.Errorf("%s holds %v", dir, left)
		}
	}
}

func TestALostResultIsReadFromTheEvents(t *testing.T) {
	t.Parallel()
	s := newStoredRig(t)
	run := s.run(nil, repoSource(t), "work")
	s.eachDamage(run.Path("result.json"), func(s storedRig) {
		if info := s.list()[0]; info.Problem != "" || info.Result.Changes.Files != 2 {
			s.t.Errorf("got %+v", info)
		}
	})
}

func TestDamagedEventsSaySoAndHarmNothingElse(t *testing.T) {
	t.Parallel()
	s := newStoredRig(t)
	run := s.run(nil, repoSource(t), "work")
	patch := assert.Read(t, run.Path("diff.patch"))
	s.eachDamage(run.Path("events.jsonl"), func(s storedRig) {
		var last error
		for _, last = range s.EventsSoFar(run.ID, 0) { // only the end matters
		}
		s.wantDamaged(run, last)
		s.wantArtifact(run.ID, collect.RefDiff, patch)

		// With both copies of the result lost, the run must not pass for one that is going.
		assert.NoError(s.t, os.Remove(s.history.Store.Path("runs", run.ID, "result.json")), os.RemoveAll(s.history.Store.Path("runs", run.ID, "events.jsonl")))
		_, err := s.Runs(run.ID, nil)
		s.wantDamaged(run, err)
		s.wantDamaged(run, errors.New(s.list()[0].Problem))
		assert.Contains(s.t, s.prune(time.Now()), "run "+run.ID)
		s.wantEmpty("runs", "work")
	})
}

func TestARunWithADamagedRecordIsNeverPassedOver(t *testing.T) {
	t.Parallel()
	s, source := newStoredRig(t), repoSource(t)
	other, parent := s.run(nil, source, "other"), s.run(nil, source, "first")
	resume := s.run(parent, source, "second")
	s.eachDamage(resume.Path("run.json"), func(s storedRig) {
		_, err := s.Work("last")
		s.wantDamaged(resume, err)
		s.wantDamaged(resume, s.Remove("last"))
		infos := s.list()
		assert.Equal(s.t, len(infos), 3)
		s.wantDamaged(resume, errors.New(infos[0].Problem))
		s.wantArtifact(resume.ID[:11], collect.RefDiff, assert.Read(t, resume.Path("diff.patch")))
		stored, _ := s.history.Find(resume.ID)
		s.wantDamaged(resume, s.history.CheckResumable(stored))

		assert.NoError(s.t, s.Remove(other.ID), s.Remove(parent.ID))
		assert.Absent(s.t, s.history.Store.Path("work", other.ID))
		s.prune(time.Now().Add(-time.Hour))
		assert.Read(s.t, s.history.Store.Path("work", parent.ID, "tree", "second"))
		assert.NoError(s.t, s.Remove(resume.ID))
		s.wantEmpty("work")
		s.prune(time.Now())
		s.wantEmpty("runs", "work", "sessions", "cache")
	})
	s.eachDamage(other.Path("run.json"), func(s storedRig) {
		s.wantArtifact("last", collect.RefDiff, assert.Read(t, resume.Path("diff.patch")))
		assert.NoError(s.t, s.Remove(other.ID))
		assert.Absent(s.t, s.history.Store.Path("work", other.ID))
		assert.Read(s.t, s.history.Store.Path("work", parent.ID, "tree", "second"))
	})
}

func TestALiveRunWithADamagedRecordKeepsItsFilesFromOthers(t *testing.T) {
	t.Parallel()
	s := newStoredRig(t)
	parent := s.run(nil, repoSource(t), "first")
	live, err := s.history.Store.Create(runstore.Record{Parent: parent.ID, Workspace: parent.Workspace})
	assert.NoError(t, err, os.Truncate(live.Path("run.json"), 0))
	defer live.Close()
	if err := s.history.CheckResumable(parent); !errors.Is(err, request.ErrActive) {
		t.Errorf("a second resume got %v", err)
	}
	assert.NoError(t, s.Cancel(live.ID, false))
	assert.Equal(t, live.CancelRequested(), true)
	assert.Contains(t, s.prune(time.Now()), "run "+live.ID+" run "+live.ID+" is damaged")
	assert.Read(t, parent.WorkspaceDir(), "tree", "first")
	assert.NoError(t, live.Close(), s.Remove(live.ID))
	assert.Equal(t, s.prune(time.Now().Add(-time.Hour)), "")
	assert.Contains(t, s.prune(time.Now()), "checkout "+parent.ID)
	if err := s.history.CheckResumable(parent); err == nil || !strings.Contains(err.Error(), "removed") {
		t.Errorf("a resume of a run that was just removed got %v", err)
	}
}

func TestADamagedPatchOrBundleIsMadeAgainOrRefused(t *testing.T) {
	t.Parallel()
	for name, withSums := range map[string]bool{"with digests": true, "from the first release": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, source := newStoredRig(t), repoSource(t)
			parent := s.run(nil, source, "first")
			resume := s.run(parent, source, "second")
			inPlace := s.run(nil, worktree.Source{Workdir: testrig.TempDir(t)}, "here")
			for _, run := range []*runstore.Run{parent, resume, inPlace} {
				if !withSums {
					assert.NoError(t, os.Remove(run.Path("sums.json")))
				}
			}
			patch := assert.Read(t, resume.Path("diff.patch"))
			for _, ref := range []string{collect.RefDiff, collect.RefCommits, collect.RefReport} {
				s.eachDamage(parent.Path(collect.Files[ref]), func(s storedRig) {
					if withSums || ref != collect.RefReport || !strings.HasSuffix(s.t.Name(), "other") { // JSON is all that is known of it
						s.wantRefused(parent, ref)
					}
				})
			}
			for _, how := range []string{"empty", "unreadable"} {
				s.damaged(t, resume.Path("diff.patch"), how).wantArtifact(resume.ID, collect.RefDiff, patch)
			}
			bundle, err := s.damaged(t, resume.Path("commits.bundle"), "missing").artifact(resume.ID, collect.RefCommits)
			assert.NoError(t, err)
			assert.Contains(t, bundle, testrig.Git(t, filepath.Join(resume.WorkspaceDir(), "tree"), "rev-parse", "HEAD")+" HEAD")

			// A patch cut between two files is well formed, and a checkout that has lost a file gives another.
			assert.NoError(t, os.Truncate(resume.Path("diff.patch"), int64(strings.LastIndex(patch, "diff --git"))),
				os.Remove(filepath.Join(resume.WorkspaceDir(), "tree", "first2")))
			s.wantRefused(resume, collect.RefDiff)
			_, err = s.Work(resume.ID)
			s.wantDamaged(resume, err)

			// The user's later edit of a workdir leaves the counts as they were.
			workspace, err := worktree.Open(inPlace.WorkspaceDir())
			assert.NoError(t, err, os.WriteFile(filepath.Join(workspace.Root(), "here"), []byte("the user's\n"), 0o644), os.Truncate(inPlace.Path("diff.patch"), 0))
			s.wantRefused(inPlace, collect.RefDiff)
		})
	}
}

func TestAResumesFilesAreNeverTheParentsDiff(t *testing.T) {
	t.Parallel()
	s, source := newStoredRig(t), repoSource(t)
	parent := s.run(nil, source, "first")
	resume, err := s.history.Store.Create(runstore.Record{Parent: parent.ID, Workspace: parent.Workspace})
	assert.NoError(t, err, os.WriteFile(filepath.Join(parent.WorkspaceDir(), "tree", "first"), []byte("the same counts\n"), 0o644),
		os.Remove(parent.Path("sums.json")), os.Truncate(parent.Path("diff.patch"), 0))
	defer resume.Close()
	s.wantRefused(parent, collect.RefDiff)
	assert.NoError(t, os.Truncate(resume.Path("run.json"), 0))
	s.wantRefused(parent, collect.RefDiff)
}

func TestALateDiffHoldsOnlyItsOwnWorkspace(t *testing.T) {
	s, source := newStoredRig(t), repoSource(t)
	run, other := s.run(nil, source, "work"), s.run(nil, source, "other")
	// This git says that it has started, and then waits to be killed.
	bin := testrig.TempDir(t)
	assert.NoError(t, os.Truncate(run.Path("diff.patch"), 0),
		os.WriteFile(filepath.Join(bin, "git"), []byte("#!/bin/sh\n: >\"$0.started\"\nexec sleep 600\n"), 0o755))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error, 1)
	go func() { ended <- s.ArtifactContext(ctx, run.ID, collect.RefDiff, io.Discard) }()
	testrig.Eventually(t, "the diff begins", func() bool {
		_, err := os.Stat(filepath.Join(bin, "git.started"))
		return err == nil
	})
	if err := s.history.CheckResumable(run); !errors.Is(err, request.ErrActive) {
		t.Errorf("a resume during the diff got %v", err)
	}
	assert.NoError(t, s.history.CheckResumable(other), s.Remove(other.ID))
	cancel()
	assert.Equal(t, s.ArtifactContext(ctx, run.ID, collect.RefDiff, io.Discard), context.Canceled, "one that waits")
	assert.Equal(t, <-ended, context.Canceled)
	assert.NoError(t, s.history.CheckResumable(run))
}

func TestACrashedRunIsRecoveredWhateverIsDamaged(t *testing.T) {
	t.Parallel()
	s := newStoredRig(t)
	run := s.crash(nil, repoSource(t), "work")
	for file, warning := range map[string]string{
		run.Path("run.json"): "record is damaged", run.Path("events.jsonl"): "", run.Path("result.reserve"): "", s.history.Store.Path("sessions", run.ID, "session.json"): "",
		run.Path("fingerprints"): "not searched", run.Path("origin.json"): "no transcript",
	} {
		for _, how := range []string{"garbled", "unreadable"} {
			t.Run(filepath.Base(file)+" "+how, func(t *testing.T) {
				s := s.damaged(t, file, how)
				patch, err := s.artifact(run.ID, collect.RefDiff)
				assert.NoError(t, err)
				assert.Contains(t, patch, "+work2")
				assert.Contains(t, assert.Read(t, s.history.Store.Path("runs", run.ID, "events.jsonl")), warning)
				assert.NoError(t, s.Remove(run.ID))
				s.wantEmpty("runs", "work", "active")
			})
		}
	}
}

func TestACrashedResumeWithADamagedRecordKeepsItsWork(t *testing.T) {
	t.Parallel()
	s, source := newStoredRig(t), repoSource(t)
	resume := s.crash(s.run(nil, source, "first"), source, "second")
	assert.NoError(t, os.Truncate(resume.Path("run.json"), 0))
	patch, err := s.artifact(resume.ID, collect.RefDiff)
	assert.NoError(t, err)
	assert.Contains(t, patch, "+second2")
}

func TestADamagedContainerNoteIsKeptAndReported(t *testing.T) {
	t.Parallel()
	s := newStoredRig(t)
	journal, err := s.history.Store.Create(runstore.Record{})
	assert.NoError(t, err, s.history.Store.NoteContainer(journal.ID, container.Endpoint{Runtime: "docker", Host: "unix://" + s.history.Store.Path("absent.sock")}))
	s.history.Store.ConfirmContainer(journal.ID)
	assert.NoError(t, journal.Close())
	for _, how := range []string{"empty", "other", "unreadable"} {
		s, fix := s.damaged(t, s.history.Store.Path("containers", journal.ID), how), "docker rm -f paddock-"+journal.ID
		s.Tidy()
		infos, err := s.Runs(journal.ID, nil)
		assert.NoError(t, err)
		assert.Contains(t, infos[0].Problem, fix)
		assert.Contains(t, assert.Read(t, s.history.Store.Path("runs", journal.ID, "events.jsonl")), fix)
		assert.NoError(t, s.Remove(journal.ID))
		assert.Contains(t, s.prune(time.Now()), fix)
	}
}

// Its harness would be paid for, and then the run would have no diff.
func TestAWorkspaceThatCanGiveNoDiffIsNotResumed(t *testing.T) {
	t.Parallel()
	s := newStoredRig(t)
	run := s.run(nil, repoSource(t), "work")
	patch := assert.Read(t, run.Path("diff.patch"))
	wantRefused := func(s storedRig, file string) {
		_, err := s.plan(s.t.Context(), request.Request{Adapter: "echo", Task: "more", Resume: run.ID, Runtime: plan.Host})
		assert.Contains(s.t, fmt.Sprint(err), "start a new run", file)
		s.wantArtifact(run.ID, collect.RefDiff, patch)
	}
	for _, file := range []string{"manifest", "state"} {
		s.eachDamage(filepath.Join(run.WorkspaceDir(), file), func(s storedRig) { wantRefused(s, file) })
	}
	assert.NoError(t, os.RemoveAll(filepath.Join(run.WorkspaceDir(), "tree")))
	wantRefused(s, "tree")
}
