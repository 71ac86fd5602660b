package history

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/errs/errclass"
	"github.com/paddock-run/paddock/internal/state/runstore"
)

// Runs describes the named run or, with no name, all that have the labels, newest first.
// A damaged run is listed with its problem. Naming one whose result is lost is an error, or it would pass for one that is going.
func (h *History) Runs(name string, labels map[string]string) ([]request.RunInfo, error) {
	if name != "" {
		return h.oneRun(name, labels)
	}
	stuck := h.sweep()
	stored, err := h.Store.List()
	if err != nil {
		return nil, err
	}
	infos := []request.RunInfo{}
	for _, run := range stored {
		if !hasLabels(run.Labels, labels) {
			continue
		}
		info, err := describeRun(run)
		if errors.Is(err, fs.ErrNotExist) {
			continue // removed since it was listed
		} else if err = cmp.Or(run.Damage, err, stuck[run.ID]); err != nil {
			info.Problem = err.Error()
		}
		infos = append(infos, info)
	}
	return infos, nil
}

func (h *History) oneRun(name string, labels map[string]string) ([]request.RunInfo, error) {
	run, err := h.Find(name)
	if err != nil || !hasLabels(run.Labels, labels) {
		return []request.RunInfo{}, err
	}
	info, err := describeRun(run)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errclass.Mark(request.ErrNotFound, fmt.Errorf("run %s has been removed", run.ID))
	} else if err != nil {
		return nil, err
	}
	_, noteErr := h.Backends.ContainerNote(run.ID)
	if err := cmp.Or(run.Damage, noteErr); err != nil {
		info.Problem = err.Error()
	}
	return []request.RunInfo{info}, nil
}

func describeRun(run *runstore.Run) (request.RunInfo, error) {
	info := request.RunInfo{ID: run.ID, Adapter: run.Adapter, Title: run.Title, Dir: run.Dir, ParentRunID: run.Parent, Labels: run.Labels, Created: run.Created}
	last, err := run.Result()
	if err != nil {
		info.Ended = run.Modified()
	} else if last != nil {
		info.Ended, info.Result = last.Time, last.Body.(*event.Result)
	}
	return info, err
}

func hasLabels(have, want map[string]string) bool {
	for key, value := range want {
		if got, ok := have[key]; !ok || got != value {
			return false
		}
	}
	return true
}
