package history

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/internal/collect"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/errs/errclass"
	"github.com/paddock-run/paddock/internal/git/gitcheck"
	"github.com/paddock-run/paddock/internal/state/runstore"
)

// Artifact writes one of the files that a run's result lists. Of a damaged one it writes nothing.
func (h *History) Artifact(ctx context.Context, name, ref string, w io.Writer) error {
	stored, err := h.Find(name)
	if err == nil {
		err = checkEnded(stored)
	}
	if err != nil {
		return err
	}
	missing := errclass.Mark(request.ErrNotFound, fmt.Errorf("run %s has no %s: `paddock show %[1]s` says how it ended", stored.ID, ref))
	base, known := collect.Files[ref]
	if !known {
		return missing
	}
	if err := h.ensureArtifact(ctx, stored, ref); err != nil {
		return err
	}
	file, err := os.Open(stored.Path(base))
	if errors.Is(err, fs.ErrNotExist) {
		return missing
	} else if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(w, file)
	return err
}

// errNotMade is for an artifact that is missing because the run never had it.
var errNotMade = errors.New("it was never made")

// expected is what a run recorded of one of its artifacts.
type expected struct {
	ref     string
	sum     string         // empty if not known
	listed  bool           // in the result
	changes *event.Changes // nil if not known
}

func expectArtifact(stored *runstore.Run, ref string) expected {
	want := expected{ref: ref, sum: stored.Sum(collect.Files[ref])}
	if last, _ := stored.Result(); last != nil {
		result := last.Body.(*event.Result)
		want.changes = result.Changes
		// One with a path is the harness's, which may have any ref.
		want.listed = slices.ContainsFunc(result.Artifacts, func(a event.Artifact) bool { return a.Ref == ref && a.Path == "" })
	}
	return want
}

// check says what is wrong with the artifact among a run's files. With no digest, it goes by the file's form and the result's counts.
func (want expected) check(stored *runstore.Run) error {
	file, err := os.Open(stored.Path(collect.Files[want.ref]))
	if errors.Is(err, fs.ErrNotExist) && want.sum == "" && !want.listed {
		return errNotMade
	} else if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
	case want.sum != "":
		var sum string
		if sum, err = runstore.Digest(file); err == nil && sum != want.sum {
			err = errors.New("it is not what the run saved")
		}
	case want.ref == collect.RefDiff:
		err = want.checkPatch(file)
	case want.ref == collect.RefCommits:
		err = gitcheck.Bundle(file, info.Size())
	case want.ref != collect.RefRaw:
		if json.NewDecoder(file).Decode(new(json.RawMessage)) != nil {
			err = errors.New("it is not JSON")
		}
	}
	return err
}

var errMayBeEmptied = errors.New("it is empty, and nothing says that the run changed no file")

func (want expected) checkPatch(patch io.Reader) error {
	got, err := gitcheck.Patch(patch)
	switch saved := want.changes; {
	case err != nil:
		return err
	case saved == nil && got.Files == 0:
		return errMayBeEmptied
	case saved == nil:
		return nil
	case got.Files != saved.Files, got.Insertions < saved.Insertions, got.Deletions < saved.Deletions,
		!got.Retyped && got.Insertions+got.Deletions != saved.Insertions+saved.Deletions:
		return fmt.Errorf("the run changed %d files (+%d -%d), and it holds %d (+%d -%d)",
			saved.Files, saved.Insertions, saved.Deletions, got.Files, got.Insertions, got.Deletions)
	}
	return nil
}
