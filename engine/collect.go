package engine

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/internal/fsutil/safefs"
	"github.com/paddock-run/paddock/internal/git/worktree"
	"github.com/paddock-run/paddock/internal/state/runstore"
	"github.com/paddock-run/paddock/internal/text/redact"
)

const (
	maxReportBytes = 8 << 20
	collectTimeout = 30 * time.Minute
	// maxListedFiles bounds the artifact events of a diff. The diff itself is whole.
	maxListedFiles = 1000
)

// work is what was saved from a workspace.
type work struct {
	changes   *event.Changes
	artifacts []event.Artifact
}

func (w work) addTo(result *event.Result) {
	result.Changes = w.changes
	result.Artifacts = append(w.artifacts, result.Artifacts...)
}

// saveWork stores the diff and the commits. No stop of the run interrupts it.
func saveWork(r *recorder, workspace *worktree.Workspace) (work, error) {
	ctx, cancel := context.WithTimeout(context.Background(), collectTimeout)
	defer cancel()
	asOf := takeBehind(r)
	scan, commitScan := newSecretScan(r), newSecretScan(r)
	var committed io.Writer
	if scan.hasSecrets() {
		committed = commitScan
	}
	summary, err := writeDiff(ctx, r.journal.Run, workspace, scan, committed)
	if err != nil {
		err = fmt.Errorf("the diff could not be made: %w. The files are still in %s, and `paddock diff` tries again, with no search for secrets", err, workspace.Root())
		r.warn("%v", err)
		return work{}, err
	}

	files := changedPaths(summary)
	w := work{
		changes:   &event.Changes{Files: len(files), Renames: len(summary.RenamedFrom), Commits: summary.Commits, LeftOut: summary.LeftOut, Largest: largestChanges(files), AsOf: asOf},
		artifacts: []event.Artifact{{Kind: event.FileChange, Ref: refDiff, MIME: "text/x-diff"}},
	}
	if _, err := os.Stat(r.journal.Path(artifactFiles[refCommits])); err == nil {
		w.artifacts = append(w.artifacts, event.Artifact{Kind: event.FileChange, Ref: refCommits, MIME: "application/x-git-bundle"})
	}
	for i, change := range files {
		w.changes.Insertions += change.Insertions
		w.changes.Deletions += change.Deletions
		if i < maxListedFiles {
			r.emit(event.FromPaddock, &event.Artifact{Kind: event.FileChange, Path: change.Path, Ref: refDiff})
		}
		if change.Insertions+change.Deletions == 0 && change.Kind != worktree.Deleted && scan.hasSecrets() {
			scan.file(workspace.Root(), change.Path) // a binary file is compressed in the patch
		}
	}
	w.changes.Flagged = flagChanges(r, workspace, files, slices.Concat(summary.LeftOut, summary.Unnamed))
	w.changes.InPlace = workspace.Source.Workdir != ""
	for _, warning := range summary.Warnings {
		r.warn("%s", warning)
	}
	if scan.Found {
		r.warn("the diff holds one of this run's secrets: take it out before you apply or share the diff")
	}
	if commitScan.Found {
		r.warn("the harness's commits hold one of this run's secrets: apply without --branch, or take it out of the history before you push")
	}
	return w, nil
}

// changedPaths lists a rename as an addition followed by a deletion, so that a caller who knows nothing of renames misses neither path.
func changedPaths(summary worktree.Summary) (files []event.FileStat) {
	for _, file := range summary.Files {
		stat := event.FileStat{Path: file.Path, Kind: file.Kind, From: summary.RenamedFrom[file.Path], Insertions: file.Insertions, Deletions: file.Deletions}
		if stat.From == "" {
			files = append(files, stat)
			continue
		}
		stat.Kind = worktree.Added
		files = append(files, stat, event.FileStat{Path: stat.From, Kind: worktree.Deleted})
	}
	return files
}

// writeDiff saves the patch and the commits. It also shows the patch to scan, and what the commits hold to committed, which may be nil.
func writeDiff(ctx context.Context, stored *runstore.Run, workspace *worktree.Workspace, scan, committed io.Writer) (worktree.Summary, error) {
	name := stored.Path(artifactFiles[refDiff])
	file, err := os.OpenFile(name+".part", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600) // half a patch would still apply
	if err != nil {
		return worktree.Summary{}, err
	}
	defer os.Remove(file.Name())
	patch := bufio.NewWriterSize(io.MultiWriter(file, scan), 64<<10)
	summary, err := workspace.Collect(ctx, worktree.CollectOptions{Patch: patch, CommitsFile: stored.Path(artifactFiles[refCommits]), Committed: committed, Exclude: stored.Exclude})
	if err = errors.Join(err, patch.Flush(), file.Sync(), file.Close()); err != nil {
		return summary, err
	}
	return summary, os.Rename(file.Name(), name)
}

// secretScan notices a secret in what is written to it.
type secretScan struct {
	redact.Stream
	forgotten []fingerprint
	recent    []byte // enough for one of them that two writes share
}

func newSecretScan(r *recorder) *secretScan {
	return &secretScan{Stream: redact.Stream{Set: r.scrub}, forgotten: r.forgotten}
}

func (s *secretScan) hasSecrets() bool { return !s.Set.Empty() || len(s.forgotten) > 0 }

func (s *secretScan) Write(p []byte) (int, error) {
	if !s.Found && !s.Set.Empty() {
		s.Next(string(p))
	}
	if !s.Found && len(s.forgotten) > 0 {
		text, longest := slices.Concat(s.recent, p), 0
		for _, f := range s.forgotten {
			s.Found, longest = s.Found || f.find(text) != "", max(longest, f.Length)
		}
		s.recent = text[max(0, len(text)-longest):]
	}
	return len(p), nil
}

func (s *secretScan) file(dir, name string) {
	_ = inRoot(dir, func(root *os.Root) error {
		file, _, err := safefs.Open(root, name)
		if err != nil {
			return err
		}
		_, err = io.Copy(s, file)
		return errors.Join(err, file.Close())
	})
}

// inRoot confines use to a directory that the sandbox could write.
func inRoot(dir string, use func(*os.Root) error) error {
	root, err := safefs.OpenRoot(dir)
	if err != nil {
		return err
	}
	return errors.Join(use(root), root.Close())
}

// readReport gives the interpreter the file that the harness wrote at exit. A bad one only means no usage.
func (r *run) readReport(h *harness) {
	if r.launch.ReportPath == "" {
		return
	}
	err := inRoot(r.workspace.Root(), func(root *os.Root) error {
		data, err := safefs.ReadFile(root, r.launch.ReportPath, maxReportBytes)
		if err != nil {
			return err
		}
		return h.Report(data)
	})
	switch {
	case err == nil, r.brokered != nil: // the wire has told the usage
	case errors.Is(err, fs.ErrNotExist):
		r.warn("the harness wrote no report, so its usage may be incomplete")
	default:
		r.warn("the harness's report was not read, so its usage may be incomplete: %v", err)
	}
	if err := r.removeReport(); err != nil {
		r.warn("removing the report: %v", err)
	}
}

// removeReport also runs before launch, so that no earlier run's numbers are read.
func (r *run) removeReport() error {
	if r.launch.ReportPath == "" {
		return nil
	}
	return safefs.RemoveAll(filepath.Join(r.workspace.Root(), r.launch.ReportPath))
}

func (r *run) mediaExists(name string) bool {
	name = strings.TrimPrefix(path.Clean(name), r.inputs.Root+"/")
	return inRoot(r.workspace.Root(), func(root *os.Root) error {
		file, _, err := safefs.Open(root, name)
		if err != nil {
			return err
		}
		return file.Close()
	}) == nil
}
